#pragma once

#include <string_view>

#include "core/column.h"
#include "core/time_zone.h"

namespace millrace {

struct JsonStyle {
  TimeZone zone;
  bool iso_timestamps = false;  // As Flink's gateway sends them: with a T, and TIMESTAMP_LTZ in UTC with a Z.
};

// A STRING column without NULLs that holds each value as JSON text. Bytes are base64. A ROW or a MAP is an object.
ColumnPtr ToJsonTexts(const ColumnPtr& values, const Type& type, const JsonStyle& style);

// Bytes that are not UTF-8 become U+FFFD.
void AppendJsonString(std::string_view text, Buffer& out);

}  // namespace millrace
