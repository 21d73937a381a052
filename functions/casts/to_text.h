#pragma once

#include "core/time/time_zone.h"
#include "functions/kernel/values.h"

// Values as Flink writes them, in a cast to a string and in a tableau.
namespace millrace::functions {

enum class BinaryStyle : uint8_t { kHex, kText };

struct TextStyle {
  const TimeZone& zone;
  BinaryStyle binary = BinaryStyle::kText;
};

void AppendText(Value value, const TextStyle& style, Buffer& out);
// A STRING column. NULL stays NULL.
ColumnPtr ToText(const Column& values, const Type& type, const TextStyle& style);

enum class HexCase : uint8_t { kLower, kUpper };
void AppendHex(std::string_view bytes, HexCase letters, Buffer& out);

}  // namespace millrace::functions
