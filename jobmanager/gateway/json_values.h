#pragma once

#include <string_view>

#include "core/data/column.h"
#include "core/time/time_zone.h"

namespace millrace {

struct JsonStyle {
  TimeZone zone;
  // Timestamps have a T, TIMESTAMP_LTZ is in UTC with a Z, and intervals are months or milliseconds.
  bool as_gateway = false;
};

// A STRING column without NULLs that holds each value as JSON text. Bytes are base64. A ROW or a MAP is an object.
ColumnPtr ToJsonTexts(const ColumnPtr& values, const Type& type, const JsonStyle& style);

// Between quotes. Bytes that are not UTF-8 become U+FFFD.
void AppendAsValidJson(std::string_view text, Buffer& out);

}  // namespace millrace
