#include "core/process/work_time.h"

#include <chrono>
#include <utility>

namespace millrace {
namespace {

thread_local Working* innermost = nullptr;

int64_t NowMicros() {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::microseconds>(now).count();
}

void Switch(Stopwatch* from, Stopwatch* to) {
  const int64_t now = NowMicros();
  if (from != nullptr) from->Stop(now);
  if (to != nullptr) to->Start(now);
}

}  // namespace

void Stopwatch::Start(int64_t now_micros) {
  state_.store(state_.load(std::memory_order_relaxed) - 2 * now_micros + 1, std::memory_order_relaxed);
}

void Stopwatch::Stop(int64_t now_micros) {
  state_.store(state_.load(std::memory_order_relaxed) + 2 * now_micros - 1, std::memory_order_relaxed);
}

int64_t Stopwatch::Micros() const {
  const int64_t state = state_.load(std::memory_order_relaxed);
  return (state >> 1) + ((state & 1) != 0 ? NowMicros() : 0);
}

Working::Working(WorkTime* time, Stopwatch* watch)
    : outer_(std::exchange(innermost, this)), time_(time), watch_(watch) {
  Switch(outer_ != nullptr ? outer_->watch_ : nullptr, watch_);
}

Working::~Working() {
  innermost = outer_;
  Switch(watch_, outer_ != nullptr ? outer_->watch_ : nullptr);
}

Working Working::UnderBackpressure() {
  WorkTime* time = innermost != nullptr ? innermost->time_ : nullptr;
  return {time, time != nullptr ? &time->backpressured : nullptr};
}

}  // namespace millrace
