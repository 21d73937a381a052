#pragma once

#include <algorithm>
#include <numeric>

#include "core/time/clock.h"
#include "proto/operators/window.pb.h"

namespace millrace {

// The time of windows that follow the wall clock. It never goes back, though the wall clock may, and it ticks often
// enough to close each window when it ends.
class ProcessingTime {
 public:
  explicit ProcessingTime(const pb::Window& window)
      : tick_(std::max(kShortestTickMillis, std::gcd(std::gcd(window.step(), window.offset()), int64_t{1000}))) {}

  // In milliseconds since 1970.
  int64_t now() const { return now_; }
  // Rows may still arrive in this millisecond, so the watermark is the one before.
  Watermark watermark() const { return Watermark(now_ - 1); }
  WallTime next_tick() const { return next_tick_; }

  void Advance(WallTime time) { now_ = std::max(now_, time.millis()); }
  void Tick(WallTime time) {
    Advance(time);
    next_tick_ = WallTime(time.millis() - time.millis() % tick_ + tick_);
  }

 private:
  static constexpr int64_t kShortestTickMillis = 50;

  const int64_t tick_;
  int64_t now_ = 0;
  WallTime next_tick_;
};

}  // namespace millrace
