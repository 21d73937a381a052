#pragma once

#include <string>
#include <string_view>

#include "core/data/column.h"
#include "core/error.h"

// Reads simple values as the text formats spell them. functions/casts/to_text.h writes them.
namespace millrace::connectors {

// Appends the value that the text spells in the column's type, or returns false and appends nothing. Blanks around
// anything but a string are ignored. Bytes are in base64. A decimal with too many digits becomes NULL, as in Flink.
bool AppendParsed(std::string_view text, Column& out);

// The error for a text that AppendParsed refused. `column` is a name or a path.
Error NotAValue(std::string_view text, const Type& type, std::string_view column);

}  // namespace millrace::connectors
