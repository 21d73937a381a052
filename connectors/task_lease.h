#pragma once

#include <functional>

#include "core/time/clock.h"

namespace millrace {

// Whether a task may still act on the outside world: not once it has been stopped, or while its worker is out of touch
// with the job manager, which may have started the job elsewhere. Safe from any thread.
class TaskLease {
 public:
  TaskLease() = default;  // A lease that never lapses.
  explicit TaskLease(std::function<bool()> is_held) : is_held_(std::move(is_held)) {}

  bool IsHeld() const { return !is_held_ || is_held_(); }
  // Throws kTransient unless it is held.
  void Require() const;

 private:
  std::function<bool()> is_held_;
};

}  // namespace millrace
