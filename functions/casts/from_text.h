#pragma once

#include <optional>
#include <string_view>

#include "core/time/datetime.h"

// Strings as CAST reads them, which is more lenient than the formats are.
namespace millrace::functions {

std::optional<bool> ParseBoolean(std::string_view text);
// Hexadecimal digits in either case, and nothing else.
std::optional<uint32_t> ParseHex(std::string_view text);
// A fraction is dropped.
std::optional<int64_t> ParseLenientInteger(std::string_view text);
// Zeros in front may be left out, and so may the last fields of a date or a time.
std::optional<int32_t> ParseLenientDate(std::string_view text);
std::optional<int32_t> ParseLenientTime(std::string_view text);
// A date, or a date and a time with seconds. A day past the end of its month becomes the last.
std::optional<Timestamp> ParseLenientTimestamp(std::string_view text);

}  // namespace millrace::functions
