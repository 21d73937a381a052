#pragma once

#include <string>
#include <string_view>

#include "core/data/column.h"
#include "core/error.h"

// Simple values as the text formats spell them.
namespace millrace::connectors {

// Appends the value that the text spells in the column's type, or returns false and appends nothing. Blanks around
// anything but a string are ignored. Bytes are in base64. A decimal with too many digits becomes NULL, as in Flink.
bool AppendParsed(std::string_view text, Column& out);

// The error for a text that AppendParsed refused. `column` is a name or a path.
Error NotAValue(std::string_view text, const Type& type, std::string_view column);

struct TextStyle {
  char timestamp_separator = ' ';
  bool plain_decimals = false;  // Else as Java's BigDecimal prints without its trailing zeros: 100 is 1E+2.
};

// Requires a value that is not NULL. `type` says what the column holds.
void AppendText(const Column& column, size_t row, const Type& type, TextStyle style, Buffer& out);

}  // namespace millrace::connectors
