#pragma once

#include <string_view>

#include "core/data/buffer.h"

// JSON's strings and numbers as text.
namespace millrace::connectors::json {

// Appends the text between quotes, escaped as Jackson escapes it. Jackson writes a character beyond U+FFFF as an
// escaped surrogate pair in messages, and as it stands in strings.
void AppendQuoted(std::string_view text, Buffer& out, bool escape_astral = true);

// Takes what stands between the quotes. Returns false for an escape that JSON lacks.
bool AppendUnescaped(std::string_view body, Buffer& out);

// Also true for NaN and the infinities, which Python writes.
bool IsNumber(std::string_view token);

// Flink takes two things that are not JSON: control characters inside strings, and stray text after the value.
// Writes the message without them. Returns false if there is nothing of the kind to put right.
bool Repair(std::string_view message, Buffer& out);

}  // namespace millrace::connectors::json
