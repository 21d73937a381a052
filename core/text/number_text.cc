#include "core/text/number_text.h"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <charconv>
#include <cmath>

namespace millrace {
namespace {

template <typename T>
std::optional<T> ParseUnsignedFloating(std::string_view text) {
  if (text == "NaN") return std::numeric_limits<T>::quiet_NaN();
  if (text == "Infinity") return std::numeric_limits<T>::infinity();
  if (text.empty() || !(IsDigit(text[0]) || text[0] == '.')) return std::nullopt;
  if (const char last = static_cast<char>(text.back() | 0x20); last == 'd' || last == 'f') text.remove_suffix(1);

  T value{};
  const char* const end = text.data() + text.size();
  if (text.starts_with("0x") || text.starts_with("0X")) [[unlikely]] {
    if (text.find_first_of("pP") == std::string_view::npos || text[2] == '-') return std::nullopt;
    const auto result = std::from_chars(text.data() + 2, end, value, std::chars_format::hex);
    return result.ptr == end && result.ec == std::errc() ? std::optional(value) : std::nullopt;
  }
  // Later versions of fast_float report a number out of range, but all of them store zero or infinity.
  const auto result = fast_float::from_chars(text.data(), end, value);
  if (result.ptr != end || result.ec == std::errc::invalid_argument) return std::nullopt;
  return value;
}

template <typename T>
std::optional<T> ParseFloating(std::string_view text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  const std::optional<T> magnitude = ParseUnsignedFloating<T>(text);
  if (magnitude && negative && !std::isnan(*magnitude)) return -*magnitude;
  return magnitude;
}

template <typename T>
void AppendFloating(T value, Buffer& out) {
  if (std::isnan(value)) return out.Append("NaN");
  if (std::isinf(value)) return out.Append(value < 0 ? "-Infinity" : "Infinity");

  char text[40];
  char* const limit = text + sizeof text;
  const T magnitude = std::abs(value);
  if (magnitude == 0 || (magnitude >= static_cast<T>(1e-3) && magnitude < static_cast<T>(1e7))) {
    const std::string_view plain(text, std::to_chars(text, limit, value, std::chars_format::fixed).ptr);
    out.Append(plain);
    if (plain.find('.') == std::string_view::npos) out.Append(".0");
    return;
  }
  char* end = std::to_chars(text, limit, value, std::chars_format::scientific).ptr;
  // Java prints at least two digits, and then the nearest two: 4.9E-324.
  if (std::find(text, end, '.') == end) end = std::to_chars(text, limit, value, std::chars_format::scientific, 1).ptr;
  char* const exponent = std::find(text, end, 'e');
  out.Append(std::string_view(text, exponent));
  out.Append('E');
  AppendInteger(*ParseInteger<int32_t>(std::string_view(exponent + 1, end)), out);
}

}  // namespace

std::optional<double> ParseDouble(std::string_view text) { return ParseFloating<double>(text); }
std::optional<float> ParseFloat(std::string_view text) { return ParseFloating<float>(text); }

void AppendInteger(int64_t value, Buffer& out) {
  constexpr size_t kLongest = 20;
  char* const begin = out.Extend(kLongest);
  out.Resize(std::to_chars(begin, begin + kLongest, value).ptr - out.data());
}

void AppendPadded(uint64_t value, int width, Buffer& out) {
  char text[20];
  const std::string_view digits(text, std::to_chars(text, text + sizeof text, value).ptr);
  for (auto written = static_cast<int>(digits.size()); written < width; ++written) out.Append('0');
  out.Append(digits);
}

void AppendDouble(double value, Buffer& out) { AppendFloating(value, out); }
void AppendFloat(float value, Buffer& out) { AppendFloating(value, out); }

}  // namespace millrace
