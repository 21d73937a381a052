#pragma once

#include <cstdint>

namespace millrace {

// A length of time, or a reading of one of the clocks below.
using Millis = int64_t;
inline constexpr Millis kNever = INT64_MAX;

Millis WallMillis();    // Since 1970, in UTC. It can jump.
Millis SteadyMillis();  // For deadlines.

// Event time in milliseconds since 1970: no row at or before it is expected any more.
using Watermark = int64_t;
inline constexpr Watermark kNoWatermark = INT64_MIN;
inline constexpr Watermark kFinalWatermark = INT64_MAX;

}  // namespace millrace
