#include "functions/decimal_math.h"

#include <algorithm>
#include <boost/multiprecision/cpp_int.hpp>

namespace millrace::functions {
namespace {

constexpr int kMaxPrecision = Type::kMaxDecimalPrecision;

// For the steps that 128 bits cannot hold. The longest, a dividend, has 115 digits.
using Wide = boost::multiprecision::int512_t;

Wide WidePowerOfTen(int exponent) {
  Wide power = kPowersOfTen[exponent % kMaxPrecision];
  for (; exponent >= kMaxPrecision; exponent -= kMaxPrecision) power *= Wide(kPowersOfTen[kMaxPrecision]);
  return power;
}

Wide DropDigits(const Wide& value, int digits) {
  const Wide unit = WidePowerOfTen(digits);
  const Wide half = unit >> 1;
  return (value < 0 ? value - half : value + half) / unit;
}

std::optional<Int128> Narrow(Wide value, int scale, const Type& type) {
  value = scale > type.scale() ? DropDigits(value, scale - type.scale()) : value * WidePowerOfTen(type.scale() - scale);
  if (abs(value) >= Wide(kPowersOfTen[type.precision()])) return std::nullopt;
  return static_cast<Int128>(value);
}

Wide WideAt(Decimal value, int scale) { return Wide(value.unscaled) * WidePowerOfTen(scale - value.scale); }

// The value at a scale no less than its own, if that has at most `digits` digits.
std::optional<Int128> SmallAt(Decimal value, int scale, int digits = kMaxPrecision - 1) {
  const int shift = scale - value.scale;
  if (shift > digits || !FitsPrecision(value.unscaled, digits - shift)) return std::nullopt;
  return value.unscaled * kPowersOfTen[shift];
}

// Past 38 digits, a type gives up scale to keep its whole digits, but keeps six places.
Type Bounded(int precision, int scale) {
  if (precision <= kMaxPrecision) return Type::Decimal(precision, scale);
  return Type::Decimal(kMaxPrecision, std::max(kMaxPrecision - (precision - scale), std::min(scale, 6)));
}

int WholeDigits(const Type& type) { return type.precision() - type.scale(); }

}  // namespace

Type DecimalSumType(const Type& left, const Type& right) {
  const int scale = std::max(left.scale(), right.scale());
  return Bounded(std::max(WholeDigits(left), WholeDigits(right)) + scale + 1, scale);
}

Type DecimalProductType(const Type& left, const Type& right) {
  return Bounded(left.precision() + right.precision() + 1, left.scale() + right.scale());
}

Type DecimalQuotientType(const Type& left, const Type& right) {
  const int scale = std::max(6, left.scale() + right.precision() + 1);
  return Bounded(WholeDigits(left) + right.scale() + scale, scale);
}

Type DecimalRemainderType(const Type& left, const Type& right) {
  const int scale = std::max(left.scale(), right.scale());
  return scale == 0 ? right : Bounded(std::min(WholeDigits(left), WholeDigits(right)) + scale, scale);
}

std::optional<Int128> AddDecimals(Decimal left, Decimal right, const Type& type) {
  const int scale = std::max(left.scale, right.scale);
  const std::optional<Int128> a = SmallAt(left, scale);
  const std::optional<Int128> b = SmallAt(right, scale);
  if (a && b) return RescaleDecimal(*a + *b, scale, type.precision(), type.scale());
  return Narrow(WideAt(left, scale) + WideAt(right, scale), scale, type);
}

std::optional<Int128> MultiplyLargeDecimals(Decimal left, Decimal right, const Type& type) {
  const int scale = left.scale + right.scale;
  Int128 product;
  if (!__builtin_mul_overflow(left.unscaled, right.unscaled, &product)) {
    return RescaleDecimal(product, scale, type.precision(), type.scale());
  }
  return Narrow(Wide(left.unscaled) * Wide(right.unscaled), scale, type);
}

// Flink rounds a quotient twice: to 38 digits, and then to its scale. Up to 36 digits of dividend, that cannot show.
std::optional<Int128> DivideDecimals(Decimal left, Decimal right, const Type& type) {
  if (right.unscaled < 0) {
    left.unscaled = -left.unscaled;
    right.unscaled = -right.unscaled;
  }
  const int scale = type.scale() + right.scale;
  if (const std::optional<Int128> dividend = scale >= left.scale ? SmallAt(left, scale, 36) : std::nullopt) {
    return RescaleDecimal(DivideRounded(*dividend, right.unscaled), type.scale(), type.precision(), type.scale());
  }
  constexpr int kExtraDigits = 2 * kMaxPrecision + 1;
  const Wide quotient = Wide(left.unscaled) * WidePowerOfTen(kExtraDigits) / Wide(right.unscaled);
  if (quotient == 0) return 0;
  int dropped = static_cast<int>(msb(abs(quotient)) * 3 / 10) - kMaxPrecision;  // At most what has to go.
  while (abs(quotient) >= WidePowerOfTen(kMaxPrecision + dropped)) ++dropped;
  return RescaleDecimal(static_cast<Int128>(DropDigits(quotient, dropped)),
                        left.scale - right.scale + kExtraDigits - dropped, type.precision(), type.scale());
}

std::optional<Int128> DecimalRemainder(Decimal left, Decimal right, const Type& type) {
  const int scale = std::max(left.scale, right.scale);
  const std::optional<Int128> a = SmallAt(left, scale);
  const std::optional<Int128> b = SmallAt(right, scale);
  if (a && b) return RescaleDecimal(*a % *b, scale, type.precision(), type.scale());
  return Narrow(WideAt(left, scale) % WideAt(right, scale), scale, type);
}

int CompareDecimals(Decimal left, Decimal right) {
  const int scale = std::max(left.scale, right.scale);
  // Only one of them is scaled up, and if that takes it past 38 digits it is the farther from zero.
  const std::optional<Int128> a = SmallAt(left, scale, kMaxPrecision);
  const std::optional<Int128> b = SmallAt(right, scale, kMaxPrecision);
  if (!a) return left.unscaled < 0 ? -1 : 1;
  if (!b) return right.unscaled < 0 ? 1 : -1;
  return (*a > *b) - (*a < *b);
}

}  // namespace millrace::functions
