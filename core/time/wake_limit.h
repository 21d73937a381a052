#pragma once

#include <algorithm>

#include "core/time/clock.h"

namespace millrace {

// Keeps a thread that waits for rows to one wake-up in each interval, after a first few. Waking costs as much as
// working through dozens of rows, so a steady trickle is best gathered, while a rare row need not wait at all.
class WakeLimit {
 public:
  explicit WakeLimit(Millis interval) : interval_(interval) {}

  Millis interval() const { return interval_; }

  // Never more than one interval after the last wake-up.
  SteadyTime NextAllowed() const { return paid_until_ - (kFreeWakeUps - 1) * interval_; }
  void Count(SteadyTime now) {
    paid_until_ = std::min(std::max(paid_until_, now) + interval_, now + kFreeWakeUps * interval_);
  }

 private:
  static constexpr int kFreeWakeUps = 8;

  Millis interval_;
  SteadyTime paid_until_;  // Each wake-up takes one interval to pay off.
};

}  // namespace millrace
