#include "functions/casts/number_casts.h"

#include <cmath>
#include <limits>

#include "core/data/decimal.h"

namespace millrace::functions {
namespace {

template <typename To, typename From, typename Convert>
ColumnPtr MapValues(const Column& values, const Type& type, Convert convert) {
  Column out(type);
  const size_t rows = values.size();
  const From* const from = values.values<From>();
  To* const to = out.Extend<To>(rows);
  for (size_t row = 0; row < rows; ++row) {
    const std::optional<To> converted = convert(from[row]);
    to[row] = converted.value_or(0);
    if (!converted) out.SetNull(row);
  }
  out.AddNullsOf(values);
  return Share(std::move(out));
}

// A floating-point number stops at the limits of BIGINT or INT, and narrower integers keep the low bits of that.
template <typename To, typename From>
To JavaCast(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    using Limits = std::numeric_limits<std::conditional_t<sizeof(To) == 8, int64_t, int32_t>>;
    if (std::isnan(value)) return 0;
    if (value >= static_cast<From>(Limits::max())) return static_cast<To>(Limits::max());
    if (value <= static_cast<From>(Limits::min())) return static_cast<To>(Limits::min());
    return static_cast<To>(static_cast<int64_t>(value));
  } else {
    return static_cast<To>(value);
  }
}

template <typename From>
ColumnPtr ToDecimal(const ColumnPtr& values, const Type& from, const Type& to) {
  const int precision = to.precision();
  const int scale = to.scale();
  if constexpr (std::is_floating_point_v<From>) {
    return MapValues<Int128, From>(*values, to, [=](From value) { return DecimalFromDouble(value, precision, scale); });
  } else {
    const int from_scale = from.scale();
    const int shift = scale - from_scale;
    if (shift < 0) {
      return MapValues<Int128, From>(*values, to,
                                     [=](From value) { return RescaleDecimal(value, from_scale, precision, scale); });
    }
    if (from.kind() == TypeKind::kDecimal && shift == 0 && precision >= from.precision()) return values;
    return MapValues<Int128, From>(*values, to, [=](From value) -> std::optional<Int128> {
      if (!FitsPrecision(value, precision - shift)) return std::nullopt;
      return value * kPowersOfTen[shift];
    });
  }
}

template <typename To, typename From>
ColumnPtr Convert(const ColumnPtr& values, const Type& from, const Type& to) {
  const int scale = from.scale();
  if constexpr (std::is_same_v<To, Int128>) {
    return ToDecimal<From>(values, from, to);
  } else if constexpr (std::is_same_v<To, From>) {
    return values;
  } else if constexpr (std::is_same_v<To, uint8_t>) {
    return MapValues<To, From>(*values, to, [](From value) -> To { return value != 0; });
  } else if constexpr (!std::is_same_v<From, Int128>) {
    return MapValues<To, From>(*values, to, [](From value) { return JavaCast<To>(value); });
  } else if constexpr (std::is_floating_point_v<To>) {
    return MapValues<To, From>(*values, to, [=](From value) { return static_cast<To>(DecimalToDouble(value, scale)); });
  } else {
    return MapValues<To, From>(*values, to, [=](From value) { return static_cast<To>(value / kPowersOfTen[scale]); });
  }
}

}  // namespace

ColumnPtr CastNumber(const ColumnPtr& values, const Type& from, const Type& to) {
  return VisitFixedWidth(from.layout(), [&]<typename From>(From) {
    return VisitFixedWidth(to.layout(), [&]<typename To>(To) { return Convert<To, From>(values, from, to); });
  });
}

}  // namespace millrace::functions
