#pragma once

#include <functional>

#include "core/time/clock.h"

namespace millrace {

// Whether a task may still act on the outside world: not once it has been stopped, or while its worker is out of touch
// with the job manager, which may have started the job elsewhere. Safe from any thread.
class TaskLease {
 public:
  TaskLease() = default;  // One that never lapses.
  explicit TaskLease(std::function<bool()> is_held) : is_held_(std::move(is_held)) {}

  bool IsHeld() const { return !is_held_ || is_held_(); }
  // Throws kTransient unless it is held.
  void Require() const;

 private:
  std::function<bool()> is_held_;
};

// The growing pauses between the tries of one call.
class Backoff {
 public:
  Backoff(TaskLease lease, Millis limit) : lease_(std::move(lease)), deadline_(SteadyMillis() + limit) {}

  // Returns false, at once, if the time is up or the lease has lapsed.
  bool Wait();

 private:
  TaskLease lease_;
  Millis deadline_;
  Millis pause_ = 50;
};

}  // namespace millrace
