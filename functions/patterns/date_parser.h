#pragma once

#include <optional>
#include <string_view>

#include "functions/patterns/date_pattern.h"

namespace millrace::functions {

struct ParsedTime {
  Timestamp local;                // Fields that the pattern lacks are those of 1970-01-01 00:00.
  std::optional<int32_t> offset;  // Seconds ahead of UTC, if the text says.
};

// Reads a text as the pattern's Java class does. DateTimeFormatter needs all of it to match, and each field in range.
// SimpleDateFormat ignores what follows the match, and carries a field that is out of range into the next.
std::optional<ParsedTime> ParseWithPattern(const DatePattern& pattern, std::string_view text);

// As Java's TimeZone.getTimeZone: it knows "PST" and its kin too, and gives UTC for a name that it does not know.
TimeZone LegacyTimeZone(std::string_view name);

}  // namespace millrace::functions
