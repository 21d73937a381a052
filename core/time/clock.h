#pragma once

#include <compare>
#include <cstdint>

namespace millrace {

// A length of time.
using Millis = int64_t;
inline constexpr Millis kNever = INT64_MAX;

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
    return length > 0 && time.millis_ > INT64_MAX - length ? Never() : TimePoint(time.millis_ + length);
  }
  friend constexpr TimePoint operator-(TimePoint time, Millis length) { return TimePoint(time.millis_ - length); }
  friend constexpr Millis operator-(TimePoint later, TimePoint earlier) { return later.millis_ - earlier.millis_; }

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

// Event time in milliseconds since 1970: no row at or before it is expected any more. It is a plain number, like the
// times of the rows that it is compared with.
using Watermark = int64_t;
inline constexpr Watermark kNoWatermark = INT64_MIN;
inline constexpr Watermark kFinalWatermark = INT64_MAX;

}  // namespace millrace
