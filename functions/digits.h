#pragma once

#include <cstdint>

#include "core/data/buffer.h"
#include "core/data/type.h"

namespace millrace::functions {

enum class Rounding : uint8_t { kHalfUp, kTowardZero };

// A number as Java's BigDecimal holds it: unscaled * 10^-scale, with any scale.
struct Digits {
  Int128 unscaled = 0;
  int64_t scale = 0;

  // The fewest digits that identify a finite double.
  static Digits Of(double value);

  int count() const;  // 1 for zero.
  // The power of ten of the first digit.
  int64_t exponent() const { return count() - 1 - scale; }
  // With at most this many places. A negative number of places rounds to tens, hundreds and so on.
  Digits Rounded(int64_t places, Rounding rounding) const;
  double ToDouble() const;
};

}  // namespace millrace::functions
