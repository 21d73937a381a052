#include "functions/digits.h"

#include <charconv>

#include "core/data/decimal.h"
#include "core/text/number_text.h"

namespace millrace::functions {

Digits Digits::Of(double value) {
  char text[32];
  const char* const end = std::to_chars(text, std::end(text), value, std::chars_format::scientific).ptr;
  const char* next = text;
  int64_t magnitude = 0;
  int64_t count = 0;
  for (; *next != 'e'; ++next) {
    if (!IsDigit(*next)) continue;
    magnitude = magnitude * 10 + (*next - '0');
    ++count;
  }
  return {value < 0 ? -magnitude : magnitude, count - 1 - *ParseInteger<int32_t>({next + 1, end})};
}

int Digits::count() const {
  int count = 1;
  while (count < Type::kMaxDecimalPrecision && !FitsPrecision(unscaled, count)) ++count;
  return count;
}

Digits Digits::Rounded(int64_t places, Rounding rounding) const {
  if (places >= scale) return *this;
  if (scale - places > Type::kMaxDecimalPrecision) return {};
  const Int128 unit = kPowersOfTen[scale - places];
  return {rounding == Rounding::kHalfUp ? DivideRounded(unscaled, unit) : unscaled / unit, places};
}

double Digits::ToDouble() const {
  char text[64];
  char* end = std::to_chars(text, text + 41, unscaled).ptr;
  *end++ = 'e';
  return *ParseDouble({text, std::to_chars(end, std::end(text), -scale).ptr});
}

}  // namespace millrace::functions
