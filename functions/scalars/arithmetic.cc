#include <cmath>

#include "functions/binding.h"
#include "functions/decimal_math.h"
#include "functions/scalars/scalars.h"
#include "functions/scalars/wrapping.h"

namespace millrace::functions {
namespace {

[[noreturn]] void ThrowDivisionByZero() { ThrowBadValue("division by zero", "x / NULLIF(y, 0) gives NULL instead"); }

template <typename T>
T Negate(T value) noexcept {
  return std::is_integral_v<T> ? WrappingSubtract<T>(0, value) : -value;
}

template <typename T>
T Divide(T left, T right) noexcept(std::is_floating_point_v<T>) {
  if constexpr (std::is_integral_v<T>) {
    if (right == 0) ThrowDivisionByZero();
    if (right == -1) return Negate(left);
  }
  return static_cast<T>(left / right);
}

// A remainder has the divisor's type, which is wide enough.
template <typename T>
T Remainder(int64_t left, T right) {
  if (right == 0) ThrowDivisionByZero();
  return right == -1 ? 0 : static_cast<T>(left % right);
}

Int128 NegateDecimal(Decimal value) noexcept { return Negate(value.unscaled); }

std::optional<Int128> DecimalPlus(Decimal left, Decimal right, const Call& call) {
  return AddDecimals(left, right, call.type);
}
std::optional<Int128> DecimalMinus(Decimal left, Decimal right, const Call& call) {
  return AddDecimals(left, {-right.unscaled, right.scale}, call.type);
}
std::optional<Int128> DecimalTimes(Decimal left, Decimal right, const Call& call) {
  return MultiplyDecimals(left, right, call.type);
}
std::optional<Int128> DecimalOver(Decimal left, Decimal right, const Call& call) {
  if (right.unscaled == 0) ThrowDivisionByZero();
  return DivideDecimals(left, right, call.type);
}
std::optional<Int128> DecimalModulo(Decimal left, Decimal right, const Call& call) {
  if (right.unscaled == 0) ThrowDivisionByZero();
  return DecimalRemainder(left, right, call.type);
}

template <Type (*kRule)(const Type&, const Type&)>
Type OfOperands(const Args& args) {
  return kRule(args[0]->type, args[1]->type);
}

Months Plus(Months left, Months right) { return {WrappingAdd(left.count, right.count)}; }
Duration Plus(Duration left, Duration right) { return {WrappingAdd(left.millis, right.millis)}; }
Date Plus(Date date, Months months) { return {AddMonths(date.days, months.count)}; }
Date Plus(Date date, Duration length) { return {static_cast<int32_t>(date.days + length.millis / kMillisPerDay)}; }
TimeOfDay Plus(TimeOfDay time, Months) { return time; }
TimeOfDay Plus(TimeOfDay time, Duration length) {
  return {static_cast<int32_t>(FloorMod(time.millis + length.millis % kMillisPerDay, kMillisPerDay))};
}
// A TIMESTAMP_LTZ moves on the calendar of UTC, as in Flink.
Timestamp Plus(Timestamp time, Months months) {
  return {AddMonths(time.days(), months.count) * kSecondsPerDay + time.second_of_day(), time.nanos};
}
Timestamp Plus(Timestamp time, Duration length) {
  const Timestamp step = Timestamp::FromMillis(length.millis);
  const bool carry = time.nanos + step.nanos >= kNanosPerSecond;
  return {WrappingAdd(time.seconds, step.seconds + carry),
          static_cast<int32_t>(time.nanos + step.nanos - carry * kNanosPerSecond)};
}

Months NegateMonths(Months months) noexcept { return {Negate(months.count)}; }
Duration NegateDuration(Duration length) noexcept { return {Negate(length.millis)}; }

template <typename T, typename Interval, bool kBackwards>
T Shift(T value, Interval interval) {
  if constexpr (kBackwards && std::is_same_v<Interval, Months>) interval = NegateMonths(interval);
  if constexpr (kBackwards && std::is_same_v<Interval, Duration>) interval = NegateDuration(interval);
  return T{Plus(value, interval)};
}

Months ScaleMonths(Months months, int64_t factor) noexcept {
  return {static_cast<int32_t>(WrappingMultiply<int64_t>(months.count, factor))};
}
Duration ScaleDuration(Duration length, int64_t factor) noexcept { return {WrappingMultiply(length.millis, factor)}; }

// Gives a bare NULL the type of the other operand, and brings two numbers to the types that a kernel takes.
void PromoteOperands(Args& args) {
  for (const size_t i : {0, 1}) {
    if (args[i]->type.kind() == TypeKind::kNull && args[1 - i]->type.IsNumeric()) args[i] = MakeNull(args[1 - i]->type);
  }
  if (!args[0]->type.IsNumeric() || !args[1]->type.IsNumeric()) return;
  if (CommonTypeOf(args)->kind() != TypeKind::kDecimal) {
    Unify(args);
  } else {
    for (ExprPtr& arg : args) arg = MakeCast(arg, AsDecimalType(arg->type));
  }
}

ExprPtr BindBinary(const Function& function, Args args) {
  if (args.size() == 2) PromoteOperands(args);
  return function.Resolve(std::move(args));
}

ExprPtr BindPlus(const Function& function, Args args) {
  if (args.size() == 1 && (args[0]->type.IsNumeric() || args[0]->type.IsInterval())) return args[0];
  if (args.size() == 2 && args[0]->type.IsInterval() && !args[1]->type.IsInterval()) std::swap(args[0], args[1]);
  return BindBinary(function, std::move(args));
}

// An interval times or over any number, by way of its count of months or milliseconds.
ExprPtr ScaleInterval(const Function& function, const Args& args) {
  const Type& interval = args[0]->type;
  const ExprPtr count = MakeTypedCall("CAST", Type::BigInt().WithNullable(interval.nullable()), {args[0]});
  return MakeCast(MakeCast(function.Bind({count, args[1]}), Type::BigInt()), interval);
}

ExprPtr BindTimes(const Function& function, Args args) {
  if (args.size() == 2 && args[1]->type.IsInterval()) std::swap(args[0], args[1]);
  if (args.size() == 2 && args[0]->type.IsInterval() && args[1]->type.IsNumeric() && !args[1]->type.IsInteger()) {
    return ScaleInterval(function, args);
  }
  return BindBinary(function, std::move(args));
}

ExprPtr BindOver(const Function& function, Args args) {
  if (args.size() == 2 && args[0]->type.IsInterval() && args[1]->type.IsNumeric()) return ScaleInterval(function, args);
  return BindBinary(function, std::move(args));
}

ExprPtr BindRemainder(const Function& function, Args args) {
  function.RequireCount(args, 2, 2);
  const Type divisor = args[1]->type;
  if (args[0]->type.IsFloating() || divisor.IsFloating()) function.Reject(args, "cast the operands to DECIMAL");
  if (!args[0]->type.IsInteger() || !divisor.IsInteger()) PromoteOperands(args);
  const ExprPtr remainder = function.Resolve(std::move(args));
  return divisor.IsInteger() && remainder->type.scale() == 0 ? MakeCast(remainder, divisor) : remainder;
}

template <typename... Numbers>
void AddNumberOverloads(Function& plus, Function& minus, Function& times, Function& over) {
  (plus.Scalar<&WrappingAdd<Numbers>>(), ...);
  (minus.Scalar<&WrappingSubtract<Numbers>>().template Scalar<&Negate<Numbers>>(), ...);
  (times.Scalar<&WrappingMultiply<Numbers>>(), ...);
  (over.Scalar<&Divide<Numbers>>(), ...);
}

template <typename Interval, typename... Shifted>
void AddIntervalOverloads(Function& plus, Function& minus) {
  (plus.Scalar<&Shift<Shifted, Interval, false>>(FirstArgumentType), ...);
  (minus.Scalar<&Shift<Shifted, Interval, true>>(FirstArgumentType), ...);
}

}  // namespace

void RegisterArithmetic(Registry& r) {
  r.Section("Arithmetic");
  Function& plus = r.Add("+", "a + b", "The sum of numbers or intervals, or a time moved by an interval.");
  Function& minus = r.Add("-", "a - b", "The difference, or a time moved back. `-a` is the negative.");
  Function& times = r.Add("*", "a * b", "The product of numbers, or a multiple of an interval.");
  Function& over = r.Add("/", "a / b", "The quotient, which for integers is cut toward zero.");
  AddNumberOverloads<int8_t, int16_t, int32_t, int64_t, float, double>(plus, minus, times, over);
  AddIntervalOverloads<Months, Months, Date, TimeOfDay, Timestamp, Instant>(plus, minus);
  AddIntervalOverloads<Duration, Duration, Date, TimeOfDay, Timestamp, Instant>(plus, minus);
  plus.BindWith(BindPlus).NullableAsArguments().Scalar<&DecimalPlus>(OfOperands<DecimalSumType>);
  minus.BindWith(BindBinary).NullableAsArguments().Scalar<&DecimalMinus>(OfOperands<DecimalSumType>);
  minus.Scalar<&NegateDecimal>(FirstArgumentType).Scalar<&NegateMonths>().Scalar<&NegateDuration>();
  times.BindWith(BindTimes).NullableAsArguments().Scalar<&DecimalTimes>(OfOperands<DecimalProductType>);
  times.Scalar<&ScaleMonths>().Scalar<&ScaleDuration>();
  over.BindWith(BindOver).NullableAsArguments().Scalar<&DecimalOver>(OfOperands<DecimalQuotientType>);
  r.Add("%", "a % b", "The remainder of exact numbers, with the sign of `a`.")
      .Also("MOD")
      .BindWith(BindRemainder)
      .NullableAsArguments()
      .Scalar<&Remainder<int8_t>>()
      .Scalar<&Remainder<int16_t>>()
      .Scalar<&Remainder<int32_t>>()
      .Scalar<&Remainder<int64_t>>()
      .Scalar<&DecimalModulo>(OfOperands<DecimalRemainderType>);
}

}  // namespace millrace::functions
