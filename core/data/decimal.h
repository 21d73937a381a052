#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "core/data/buffer.h"
#include "core/data/type.h"

// Decimals as unscaled 128-bit integers. All rounding is half away from zero, which Java calls HALF_UP.
namespace millrace {

inline constexpr auto kPowersOfTen = [] {
  std::array<Int128, Type::kMaxDecimalPrecision + 1> powers{1};
  for (size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
  return powers;
}();

inline bool FitsInt64(Int128 value) { return value == static_cast<int64_t>(value); }

inline bool FitsPrecision(Int128 value, int precision) {
  return value < kPowersOfTen[precision] && value > -kPowersOfTen[precision];
}

// Requires a positive divisor.
Int128 DivideRounded(Int128 dividend, Int128 divisor);

// The value as a DECIMAL(precision, scale), or nothing if it does not fit. `from_scale` may be any number.
std::optional<Int128> RescaleDecimal(Int128 value, int from_scale, int precision, int scale);

struct ParsedDecimal {
  enum class Status : uint8_t { kOk, kMalformed, kTooLarge };

  Status status = Status::kMalformed;
  Int128 value = 0;

  bool ok() const { return status == Status::kOk; }
};

// Takes what Java's BigDecimal takes, such as "-1.5", ".5", "1." and "+1e-3", with any number of digits and no spaces.
ParsedDecimal ParseDecimal(std::string_view text, int precision, int scale);

// Every place of the scale, and no exponent.
void AppendDecimal(Int128 value, int scale, Buffer& out);

// The nearest double.
double DecimalToDouble(Int128 value, int scale);
// Rounds the digits that the double prints with. Nothing if they do not fit, or for NaN and the infinities.
std::optional<Int128> DecimalFromDouble(double value, int precision, int scale);

}  // namespace millrace
