#pragma once

#include <atomic>
#include <functional>

#include "core/time/clock.h"
#include "taskmanager/exchange/element.h"

namespace millrace {

// Follows a task through its steps, each of which handles one batch, watermark or command. A step can be very long, as
// when a jump of the watermark fires millions of timers. It then comes here between its pieces of work, where it can be
// stopped. A barrier must wait for the step's end, or results would depend on when checkpoints are taken, so the task
// also tells the job manager now and then that the wait is not a stall.
class TaskProgress {
 public:
  TaskProgress(Millis checkpoint_timeout, std::function<void()> report)
      : report_interval_(checkpoint_timeout / 4), report_(std::move(report)) {}

  // Safe from any thread.
  void Stop() { is_stopped_ = true; }

  void BeginStep() { step_began_ = SteadyTime::Now(); }
  // Throws TaskStopped after Stop.
  void NotePiece() {
    if (is_stopped_) throw TaskStopped();
    const SteadyTime now = SteadyTime::Now();
    if (now - step_began_ < kLongStep || now < next_report_) return;
    next_report_ = now + report_interval_;
    report_();
  }

 private:
  static constexpr Millis kLongStep = 100ms;

  const Millis report_interval_;
  const std::function<void()> report_;
  std::atomic<bool> is_stopped_ = false;
  SteadyTime step_began_ = SteadyTime::Now();
  SteadyTime next_report_;
};

}  // namespace millrace
