#pragma once

#include <optional>

#include "core/data/decimal.h"
#include "functions/kernel/values.h"

// Exact arithmetic on decimals. Each result is rounded half up to the scale of `type`, and is nothing if it then
// does not fit.
namespace millrace::functions {

// The types that Flink gives to the results. They take decimal types.
Type DecimalSumType(const Type& left, const Type& right);
Type DecimalProductType(const Type& left, const Type& right);
Type DecimalQuotientType(const Type& left, const Type& right);
Type DecimalRemainderType(const Type& left, const Type& right);

std::optional<Int128> AddDecimals(Decimal left, Decimal right, const Type& type);
std::optional<Int128> MultiplyLargeDecimals(Decimal left, Decimal right, const Type& type);
// Division and remainder require a divisor other than zero.
std::optional<Int128> DivideDecimals(Decimal left, Decimal right, const Type& type);
std::optional<Int128> DecimalRemainder(Decimal left, Decimal right, const Type& type);
int CompareDecimals(Decimal left, Decimal right);

inline std::optional<Int128> MultiplyDecimals(Decimal left, Decimal right, const Type& type) {
  if (FitsInt64(left.unscaled) && FitsInt64(right.unscaled) && left.scale + right.scale == type.scale()) [[likely]] {
    const Int128 product = Int128{static_cast<int64_t>(left.unscaled)} * static_cast<int64_t>(right.unscaled);
    if (FitsPrecision(product, type.precision())) return product;
  }
  return MultiplyLargeDecimals(left, right, type);
}

}  // namespace millrace::functions
