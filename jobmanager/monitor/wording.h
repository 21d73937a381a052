#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/time/clock.h"

// Quantities as people read them.
namespace millrace {

std::string CountText(uint64_t count);                         // 12,345
std::string CountText(uint64_t count, std::string_view noun);  // 1 row, 2 rows
std::string SizeText(uint64_t bytes);                          // 1.5 MiB
std::string DurationText(Millis duration);                     // 3 min 20 s
std::string PercentText(double share);
// As the value of a TIMESTAMP column, in no time zone.
std::string WatermarkText(Watermark watermark);

}  // namespace millrace
