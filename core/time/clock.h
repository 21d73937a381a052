#pragma once

#include <chrono>
#include <compare>
#include <cstdint>

namespace millrace {

// A length of time, written as 250ms, 30s or 5min.
using Millis = std::chrono::milliseconds;
using namespace std::chrono_literals;
inline constexpr Millis kNever = Millis::max();

enum class ClockKind : uint8_t { kWall, kSteady };

// An instant on one of the machine's clocks. It does not mix with a length of time, a watermark or the other clock's
// instants. By default it is the clock's origin, which is long past.
template <ClockKind kClock>
class TimePoint {
 public:
  constexpr TimePoint() = default;
  constexpr explicit TimePoint(int64_t millis) : millis_(millis) {}

  static TimePoint Now();
  static constexpr TimePoint Never() { return TimePoint(INT64_MAX); }

  // Since the clock's origin.
  constexpr int64_t millis() const { return millis_; }

  friend constexpr auto operator<=>(TimePoint, TimePoint) = default;
  // A sum that would overflow is Never.
  friend constexpr TimePoint operator+(TimePoint time, Millis length) {
    return length > 0ms && time.millis_ > INT64_MAX - length.count() ? Never()
                                                                     : TimePoint(time.millis_ + length.count());
  }
  friend constexpr TimePoint operator-(TimePoint time, Millis length) {
    return TimePoint(time.millis_ - length.count());
  }
  friend constexpr Millis operator-(TimePoint later, TimePoint earlier) {
    return Millis(later.millis_ - earlier.millis_);
  }

 private:
  int64_t millis_ = 0;
};

// Counts from 1970, in UTC. It can jump.
using WallTime = TimePoint<ClockKind::kWall>;
// Never jumps, and so is for deadlines. It means nothing in another process.
using SteadyTime = TimePoint<ClockKind::kSteady>;

template <>
WallTime WallTime::Now();
template <>
SteadyTime SteadyTime::Now();

// How far event time has come: no row at or before the watermark is expected any more. It compares with the event
// times of rows and timers, which are plain milliseconds since 1970, but no such time turns into one unasked.
class Watermark {
 public:
  constexpr Watermark() = default;  // kNoWatermark.
  constexpr explicit Watermark(int64_t millis) : millis_(millis) {}

  constexpr int64_t millis() const { return millis_; }

  friend constexpr auto operator<=>(Watermark, Watermark) = default;
  friend constexpr auto operator<=>(Watermark watermark, int64_t event_time) {
    return watermark.millis_ <=> event_time;
  }

 private:
  int64_t millis_ = INT64_MIN;
};

inline constexpr Watermark kNoWatermark;
inline constexpr Watermark kFinalWatermark{INT64_MAX};

}  // namespace millrace
