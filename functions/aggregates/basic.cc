#include <algorithm>

#include "functions/aggregates/aggregates.h"
#include "functions/decimal_math.h"
#include "functions/scalars/wrapping.h"

namespace millrace::functions {
namespace {

struct Count {
  int64_t count = 0;

  void Add() { ++count; }
  void Retract() { --count; }
  void Merge(const Count& other) { count += other.count; }
  int64_t Result() const { return count; }
  void Fields(auto&& visit) { visit(count); }
};

template <typename T, typename Total = T>
struct Sum {
  Total total = 0;
  int64_t count = 0;

  void Add(T value) { Merge({value, 1}); }
  void Retract(T value) { *this = {WrappingSubtract<Total>(total, value), count - 1}; }
  void Merge(const Sum& other) { *this = {WrappingAdd(total, other.total), count + other.count}; }
  std::optional<T> Result() const { return count == 0 ? std::nullopt : std::optional<T>(total); }
  void Fields(auto&& visit) { visit(total, count); }
};

template <typename T>
struct Average : Sum<T, std::conditional_t<std::is_integral_v<T>, int64_t, double>> {
  std::optional<T> Result() const {
    if (this->count == 0) return std::nullopt;
    if (this->count == -1) return static_cast<T>(WrappingSubtract<decltype(this->total)>(0, this->total));
    return static_cast<T>(this->total / this->count);
  }
};

// The total is exact however large it grows, so it is NULL only for as long as it does not fit.
struct DecimalSum {
  Int128 total = 0;
  int64_t wraps = 0;  // How often it has passed the limits of 128 bits.
  int64_t count = 0;

  void Add(Int128 value) { Merge({value, 0, 1}); }
  void Retract(Int128 value) { Merge({-value, 0, -1}); }
  void Merge(const DecimalSum& other) {
    if (__builtin_add_overflow(total, other.total, &total)) wraps += other.total < 0 ? -1 : 1;
    wraps += other.wraps;
    count += other.count;
  }
  std::optional<Int128> Result() const {
    if (count == 0 || wraps != 0 || !FitsPrecision(total, Type::kMaxDecimalPrecision)) return std::nullopt;
    return total;
  }
  void Fields(auto&& visit) { visit(total, wraps, count); }
};

struct DecimalAverage : DecimalSum {
  std::optional<Int128> Result(const AggregateTypes& types) const {
    if (!DecimalSum::Result()) return std::nullopt;
    return DivideDecimals({total, types.args[0].scale()}, {count, 0}, types.result);
  }
};

template <typename T, bool kGreatest>
struct Extreme {
  std::conditional_t<std::is_same_v<T, std::string_view>, std::string, T> best{};
  bool seen = false;

  void Add(T value) {
    if (!seen || (kGreatest ? value > best : value < best)) best = value;
    seen = true;
  }
  void Merge(const Extreme& other) {
    if (other.seen) Add(other.best);
  }
  std::optional<T> Result() const { return seen ? std::optional<T>(best) : std::nullopt; }
  void Fields(auto&& visit) { visit(seen, best); }
  size_t HeapBytes() const { return best.capacity(); }
};

// The adapter for the C++ type of a numeric argument.
template <template <typename> typename ForNumbers, typename ForDecimals>
std::unique_ptr<AggregateFunction> MakeNumeric(AggregateTypes types, bool) {
  return VisitFixedWidth(types.args[0].layout(), [&]<typename T>(T) {
    return Adapt<std::conditional_t<kIsOneOf<T, Int128, uint8_t>, ForDecimals, ForNumbers<T>>>(std::move(types));
  });
}
template <typename T>
using SumOf = Sum<T>;

template <bool kGreatest>
std::unique_ptr<AggregateFunction> MakeExtreme(AggregateTypes types, bool) {
  if (types.result.layout() == Layout::kBytes) return Adapt<Extreme<std::string_view, kGreatest>>(std::move(types));
  return VisitFixedWidth(types.result.layout(),
                         [&]<typename T>(T) { return Adapt<Extreme<T, kGreatest>>(std::move(types)); });
}

std::optional<Type> CountType(std::span<const Type>) { return Type::BigInt().NotNull(); }

template <int32_t kLeastScale>
std::optional<Type> TotalType(std::span<const Type> args) {
  if (args.size() != 1 || !args[0].IsNumeric()) return std::nullopt;
  if (args[0].kind() != TypeKind::kDecimal) return args[0];
  const int32_t scale = std::max(args[0].scale(), kLeastScale);
  return Type::Decimal(Type::kMaxDecimalPrecision, scale).WithNullable(args[0].nullable());
}

std::optional<Type> ExtremeType(std::span<const Type> args) {
  if (args.size() != 1 || args[0].IsNested() || args[0].IsVariant() || args[0].IsBitmap()) return std::nullopt;
  return args[0];
}

}  // namespace

void RegisterBasicAggregates(std::vector<Aggregate>& list) {
  list.push_back({.usage = "COUNT(* or value, ...)",
                  .description = "The number of rows, or of those in which no value is NULL.",
                  .result = CountType,
                  .make = Adapt<Count>,
                  .null_when_empty = false});
  list.push_back({"SUM(number)", "The total. Integers wrap around, and a decimal past 38 digits is NULL.", TotalType<0>,
                  MakeNumeric<SumOf, DecimalSum>});
  list.push_back({"AVG(number)", "The mean, which for integers is cut toward zero.", TotalType<6>,
                  MakeNumeric<Average, DecimalAverage>});
  list.push_back({"MIN(value)", "The least value.", ExtremeType, MakeExtreme<false>, nullptr, Retraction::kLeast});
  list.push_back({"MAX(value)", "The greatest value.", ExtremeType, MakeExtreme<true>, nullptr, Retraction::kGreatest});
}

}  // namespace millrace::functions
