#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/data/decimal.h"
#include "functions/binding.h"
#include "functions/digits.h"
#include "functions/scalars/scalars.h"
#include "functions/scalars/wrapping.h"

namespace millrace::functions {
namespace {

template <typename T>
T Abs(T value) noexcept {
  if constexpr (std::is_floating_point_v<T>) return std::fabs(value);
  return value < 0 ? WrappingSubtract<T>(0, value) : value;
}
Int128 AbsDecimal(Decimal value) noexcept { return Abs(value.unscaled); }
Months AbsMonths(Months months) noexcept { return {Abs(months.count)}; }
Duration AbsDuration(Duration length) noexcept { return {Abs(length.millis)}; }

// Zero keeps its sign, and NaN stays NaN.
template <typename T>
T Sign(T value) noexcept {
  return value > 0 ? 1 : value < 0 ? -1 : value;
}
Int128 SignOfDecimal(Decimal value) noexcept { return Sign(value.unscaled) * kPowersOfTen[value.scale]; }

template <typename T, bool kUp>
T Whole(T value) noexcept {
  return kUp ? std::ceil(value) : std::floor(value);
}

template <bool kUp>
Int128 WholeDecimal(Decimal value) {
  const Int128 rest = value.unscaled % kPowersOfTen[value.scale];
  return value.unscaled / kPowersOfTen[value.scale] + (kUp ? rest > 0 : -(rest < 0));
}

template <bool kUp>
ExprPtr BindWhole(const Function& function, Args args) {
  if (args.size() == 2 && !args[0]->type.IsNumeric()) return MakeCall(kUp ? "CEIL TO" : "FLOOR TO", std::move(args));
  return args.size() == 1 && args[0]->type.IsInteger() ? args[0] : function.Resolve(std::move(args));
}

Type WholeDecimalType(const Args& args) { return Type::Decimal(args[0]->type.precision(), 0); }

template <Rounding kRounding>
int64_t RoundInteger(int64_t value, int32_t places) {
  const Digits rounded = Digits{value, 0}.Rounded(places, kRounding);
  return rounded.unscaled == 0 ? 0 : static_cast<int64_t>(rounded.unscaled * kPowersOfTen[-rounded.scale]);
}

template <typename T, Rounding kRounding>
T RoundFloating(T value, int32_t places) {
  return std::isfinite(value) ? static_cast<T>(Digits::Of(value).Rounded(places, kRounding).ToDouble()) : value;
}

template <Rounding kRounding>
std::optional<Int128> RoundDecimal(Decimal value, int32_t places, const Call& call) {
  const Digits rounded = Digits{value.unscaled, value.scale}.Rounded(places, kRounding);
  return RescaleDecimal(rounded.unscaled, static_cast<int>(rounded.scale), call.type.precision(), call.type.scale());
}

// A constant number of places narrows the scale, and leaves a digit for the carry.
Type RoundedDecimalType(const Args& args) {
  const Type& type = args[0]->type;
  const std::optional<int64_t> places = ConstantInteger(args[1]);
  if (!places || *places >= type.scale()) return type;
  const auto scale = static_cast<int32_t>(std::max<int64_t>(*places, 0));
  return Type::Decimal(std::min(type.precision() - type.scale() + scale + 1, Type::kMaxDecimalPrecision), scale);
}

ExprPtr BindRounding(const Function& function, Args args) {
  function.RequireCount(args, 1, 2);
  if (args.size() == 1) args.push_back(MakeInt(0));
  const Type type = args[0]->type;
  const ExprPtr rounded = function.Resolve(std::move(args));
  return type.IsInteger() ? MakeCast(rounded, type) : rounded;
}

template <Rounding kRounding>
void AddRounding(Function& function) {
  function.BindWith(BindRounding)
      .NullableAsArguments()
      .Scalar<&RoundInteger<kRounding>>()
      .template Scalar<&RoundFloating<double, kRounding>>()
      .template Scalar<&RoundFloating<float, kRounding>>()
      .template Scalar<&RoundDecimal<kRounding>>(RoundedDecimalType);
}

template <bool kUp>
void AddWhole(Function& function) {
  function.BindWith(BindWhole<kUp>)
      .template Scalar<&Whole<double, kUp>>()
      .template Scalar<&Whole<float, kUp>>()
      .template Scalar<&WholeDecimal<kUp>>(WholeDecimalType);
}

template <typename... Numbers>
void AddSignOverloads(Function& abs, Function& sign) {
  (abs.Scalar<&Abs<Numbers>>(), ...);
  (sign.Scalar<&Sign<Numbers>>(), ...);
}

template <double (*kFunction)(double)>
double Real(double value) noexcept {
  return kFunction(value);
}

// Java gives NaN where C gives 1.
double Power(double base, double exponent) noexcept {
  return std::fabs(base) == 1 && !std::isfinite(exponent) ? NAN : std::pow(base, exponent);
}
double LogToBase(double base, double value) noexcept { return std::log(value) / std::log(base); }
double Log2(double value) noexcept { return LogToBase(2, value); }
double Cot(double angle) noexcept { return 1 / std::tan(angle); }
double Atan2(double y, double x) noexcept { return std::atan2(y, x); }
double Degrees(double radians) noexcept { return radians * (180 / std::numbers::pi); }
double Radians(double degrees) noexcept { return degrees * (std::numbers::pi / 180); }
double Pi() noexcept { return std::numbers::pi; }
double Euler() noexcept { return std::numbers::e; }

}  // namespace

void RegisterMath(Registry& r) {
  Function& abs = r.Add("ABS(number)", "The number, or interval, without its sign.");
  Function& sign = r.Add("SIGN(number)", "-1, 0 or 1.");
  AddSignOverloads<int32_t, int8_t, int16_t, int64_t, float, double>(abs, sign);
  abs.Scalar<&AbsDecimal>(FirstArgumentType).Scalar<&AbsMonths>().Scalar<&AbsDuration>();
  sign.Scalar<&SignOfDecimal>(FirstArgumentType);
  AddWhole<false>(r.Add("FLOOR(number)", "The nearest whole number at or below."));
  AddWhole<true>(r.Add("CEIL(number)", "The nearest whole number at or above.").Also("CEILING"));
  AddRounding<Rounding::kHalfUp>(r.Add("ROUND(number[, places])", "The number, rounded half away from zero."));
  AddRounding<Rounding::kTowardZero>(r.Add("TRUNCATE(number[, places])", "The number, cut toward zero."));
  r.Add("POWER(base, exponent)", "The power, as a DOUBLE.").Scalar<&Power>();
  r.Add("SQRT(number)", "The square root.").Scalar<&Real<std::sqrt>>();
  r.Add("EXP(number)", "e to that power.").Scalar<&Real<std::exp>>();
  r.Add("LN(number)", "The natural logarithm.").Scalar<&Real<std::log>>();
  r.Add("LOG([base, ]number)", "The logarithm, natural by default.").Scalar<&Real<std::log>>().Scalar<&LogToBase>();
  r.Add("LOG2(number)", "The logarithm to base 2.").Scalar<&Log2>();
  r.Add("LOG10(number)", "The logarithm to base 10.").Scalar<&Real<std::log10>>();
  r.Add("SIN(radians)", "The sine.").Scalar<&Real<std::sin>>();
  r.Add("COS(radians)", "The cosine.").Scalar<&Real<std::cos>>();
  r.Add("TAN(radians)", "The tangent.").Scalar<&Real<std::tan>>();
  r.Add("COT(radians)", "The cotangent.").Scalar<&Cot>();
  r.Add("ASIN(number)", "The arc sine.").Scalar<&Real<std::asin>>();
  r.Add("ACOS(number)", "The arc cosine.").Scalar<&Real<std::acos>>();
  r.Add("ATAN(number)", "The arc tangent.").Scalar<&Real<std::atan>>();
  r.Add("ATAN2(y, x)", "The angle of the point.").Scalar<&Atan2>();
  r.Add("SINH(number)", "The hyperbolic sine.").Scalar<&Real<std::sinh>>();
  r.Add("COSH(number)", "The hyperbolic cosine.").Scalar<&Real<std::cosh>>();
  r.Add("TANH(number)", "The hyperbolic tangent.").Scalar<&Real<std::tanh>>();
  r.Add("DEGREES(radians)", "The angle in degrees.").Scalar<&Degrees>();
  r.Add("RADIANS(degrees)", "The angle in radians.").Scalar<&Radians>();
  r.Add("PI()", "3.14159...").Scalar<&Pi>();
  r.Add("E()", "2.71828...").Scalar<&Euler>();
}

}  // namespace millrace::functions
