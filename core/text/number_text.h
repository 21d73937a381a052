#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>

#include "core/data/buffer.h"

// Numbers as text, as Java reads and writes them. A parser takes the whole text, with no spaces around it.
namespace millrace {

inline bool IsDigit(char c) { return c >= '0' && c <= '9'; }

// Without the spaces and control characters at its ends, as Java's String.trim gives it.
inline std::string_view TrimBlanks(std::string_view text) {
  while (!text.empty() && static_cast<unsigned char>(text.front()) <= ' ') text.remove_prefix(1);
  while (!text.empty() && static_cast<unsigned char>(text.back()) <= ' ') text.remove_suffix(1);
  return text;
}

// An optional sign and digits. Nothing if the text is malformed, or out of range for the signed type T.
template <typename T>
std::optional<T> ParseInteger(std::string_view text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  if (text.empty()) return std::nullopt;
  uint64_t magnitude = 0;
  for (const char c : text) {
    if (!IsDigit(c) || magnitude > INT64_MAX / 10) return std::nullopt;
    magnitude = magnitude * 10 + static_cast<uint64_t>(c - '0');
  }
  if (magnitude > static_cast<uint64_t>(std::numeric_limits<T>::max()) + negative) return std::nullopt;
  return static_cast<T>(negative ? 0 - magnitude : magnitude);
}

// As Double.parseDouble: also "NaN", "-Infinity", "0x1p3" and a suffix of f or d. Too large a number is infinite.
std::optional<double> ParseDouble(std::string_view text);
std::optional<float> ParseFloat(std::string_view text);

void AppendInteger(int64_t value, Buffer& out);
// With zeros in front, up to `width` digits.
void AppendPadded(uint64_t value, int width, Buffer& out);
// As Double.toString and Float.toString: the fewest digits that identify the number, as in 100.0 and 1.0E-4.
void AppendDouble(double value, Buffer& out);
void AppendFloat(float value, Buffer& out);

}  // namespace millrace
