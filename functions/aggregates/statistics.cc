#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "functions/aggregates/aggregates.h"
#include "functions/aggregates/bag.h"
#include "functions/decimal_math.h"
#include "functions/scalars/wrapping.h"

namespace millrace::functions {
namespace {

// Like Flink, this works from the sum and the sum of squares. An exact number is taken without its point.
template <typename Total>
struct Moments {
  Total sum = 0;
  Total squares = 0;
  int64_t count = 0;
  bool overflowed = false;

  void Add(Value value) { Take(value, 1); }
  void Retract(Value value) { Take(value, -1); }
  void Take(Value value, int sign) {
    const Total number =
        VisitFixedWidth(value.column->layout(), [&]<typename T>(T) { return static_cast<Total>(value.As<T>()); });
    Moments one{number * sign, 0, sign};
    if constexpr (std::is_integral_v<Total>) {
      one.overflowed = __builtin_mul_overflow(number, one.sum, &one.squares);
    } else {
      one.squares = number * one.sum;
    }
    Merge(one);
  }
  void Merge(const Moments& other) {
    if constexpr (std::is_integral_v<Total>) {
      Total ignored;
      overflowed |= other.overflowed || __builtin_add_overflow(squares, other.squares, &ignored);
    }
    *this = {WrappingAdd(sum, other.sum), WrappingAdd(squares, other.squares), count + other.count, overflowed};
  }
  void Fields(auto&& visit) { visit(sum, squares, count, overflowed); }
};

void AppendSpread(const Moments<double>& moments, int64_t divisor, bool rooted, const AggregateTypes&, Column& out) {
  const double deviations = moments.squares - moments.sum * moments.sum / static_cast<double>(moments.count);
  const double variance = std::max(deviations, 0.0) / static_cast<double>(divisor);
  const double result = rooted ? std::sqrt(variance) : variance;
  if (out.layout() == Layout::kFloat) {
    out.Append<float>(static_cast<float>(result));
  } else {
    out.Append<double>(result);
  }
}

std::optional<Int128> DecimalVariance(const Moments<Int128>& moments, int64_t divisor, const AggregateTypes& types) {
  const int32_t scale = types.args[0].scale();
  const Type& type = types.result;
  const Decimal sum{moments.sum, scale};
  const std::optional<Int128> square = MultiplyDecimals(sum, sum, type);
  const auto mean_part = square ? DivideDecimals({*square, type.scale()}, {moments.count, 0}, type) : std::nullopt;
  const auto squares = RescaleDecimal(moments.squares, 2 * scale, type.precision(), type.scale());
  if (!mean_part || !squares) return std::nullopt;
  return DivideDecimals({std::max<Int128>(*squares - *mean_part, 0), type.scale()}, {divisor, 0}, type);
}

// Integers are cut at each division.
void AppendSpread(const Moments<Int128>& moments, int64_t divisor, bool rooted, const AggregateTypes& types,
                  Column& out) {
  const Type& type = types.result;
  std::optional<Int128> result;
  if (Int128 square; !type.IsInteger()) {
    result = DecimalVariance(moments, divisor, types);
    if (result && rooted)
      result = DecimalFromDouble(std::sqrt(DecimalToDouble(*result, type.scale())), type.precision(), type.scale());
  } else if (!__builtin_mul_overflow(moments.sum, moments.sum, &square)) {
    result = (moments.squares - square / moments.count) / divisor;
    if (rooted) result = static_cast<Int128>(std::sqrt(static_cast<double>(std::max<Int128>(*result, 0))));
  }
  if (!result) return out.AppendNull();
  VisitFixedWidth(out.layout(), [&]<typename T>(T) { out.Append<T>(static_cast<T>(*result)); });
}

template <typename Total, bool kOfSample, bool kRooted>
struct Spread : Moments<Total> {
  void Result(const AggregateTypes& types, Column& out) const {
    const int64_t divisor = this->count - kOfSample;
    if (divisor <= 0 || this->overflowed) {
      out.AppendNull();
    } else {
      AppendSpread(*this, divisor, kRooted, types, out);
    }
  }
};

std::optional<Type> SpreadType(std::span<const Type> args) {
  if (args.size() != 1 || !args[0].IsNumeric()) return std::nullopt;
  if (args[0].kind() != TypeKind::kDecimal) return args[0].Nullable();
  return Type::Decimal(Type::kMaxDecimalPrecision, std::max(args[0].scale(), 6));
}

template <bool kOfSample, bool kRooted>
Aggregate SpreadAggregate(std::string_view usage, std::string_view description) {
  return {usage, description, SpreadType, [](AggregateTypes types, bool) {
            return types.result.IsFloating() ? Adapt<Spread<double, kOfSample, kRooted>>(std::move(types))
                                             : Adapt<Spread<Int128, kOfSample, kRooted>>(std::move(types));
          }};
}

// How often each number has come up. NaN is the greatest.
class Histogram {
 public:
  void Add(double value, int64_t count) {
    AddWeight(counts_, {reinterpret_cast<const char*>(&value), sizeof(value)}, count, IsBefore);
  }
  void Merge(const Histogram& other) {
    other.ForEach([&](double value, int64_t count) { Add(value, count); });
  }

  bool empty() const { return counts_.TotalWeight() <= 0; }
  size_t HeapBytes() const { return counts_.HeapBytes(); }
  void VisitLists(ListVisitor visit) { visit(counts_); }

  double Interpolate(double fraction) const {
    const double position = fraction * static_cast<double>(counts_.TotalWeight() - 1) + 1;
    const double lower = std::floor(position);
    const double higher = std::ceil(position);
    const double below = AtRank(lower);
    const double above = AtRank(higher);
    return below == above ? below : (higher - position) * below + (position - lower) * above;
  }

  void Save(Buffer& out) const {
    if (counts_.is_stored()) return counts_.Save(out);
    out.AppendVarint(counts_.size());
    ForEach([&](double value, int64_t count) {
      SaveField(value, out);
      SaveField(count, out);
    });
  }
  void Load(ByteReader& in) {
    if (PagedList::IsSavedAt(in)) return counts_.Load(in);
    for (uint64_t left = in.ReadVarint(); left > 0; --left) {
      const auto value = in.ReadFixed<double>();
      int64_t count = 0;
      LoadField(in, count);
      Add(value, count);
    }
  }

 private:
  static double ValueOf(std::string_view item) { return ByteReader(item).ReadFixed<double>(); }
  static bool IsBefore(std::string_view left, std::string_view right) {
    const double a = ValueOf(left);
    const double b = ValueOf(right);
    return a < b || (!std::isnan(a) && std::isnan(b));
  }

  void ForEach(absl::FunctionRef<void(double value, int64_t count)> visit) const {
    counts_.ForEach(0, counts_.size(), [&](std::string_view item, int64_t count) { visit(ValueOf(item), count); });
  }

  double AtRank(double rank) const {
    return ValueOf(counts_[std::min(counts_.FindByWeight(static_cast<int64_t>(rank) - 1), counts_.size() - 1)]);
  }

  PagedList counts_;  // The numbers in order, whose weights are their counts.
};

void CheckFraction(Value fraction) {
  if (fraction.IsNull() || !(fraction.As<double>() >= 0 && fraction.As<double>() <= 1)) {
    ThrowBadValue("a percentage of PERCENTILE must be from 0 to 1");
  }
}

struct Percentile {
  Histogram histogram;
  std::string fractions;  // Doubles, from the first row.

  void Add(double value, Value wanted, int64_t frequency) {
    Remember(wanted);
    if (frequency > 0) histogram.Add(value, frequency);
  }
  void Retract(double value, Value wanted, int64_t frequency) {
    Remember(wanted);
    if (frequency > 0) histogram.Add(value, -frequency);
  }
  void Merge(const Percentile& other) {
    if (fractions.empty()) fractions = other.fractions;
    histogram.Merge(other.histogram);
  }

  void Remember(Value wanted) {
    if (!fractions.empty()) return;
    const size_t count = wanted.type->IsNested() ? Elements(wanted).size() : 1;
    for (size_t i = 0; i < count; ++i) {
      const Value fraction = wanted.type->IsNested() ? Elements(wanted)[i] : wanted;
      CheckFraction(fraction);
      fractions += fraction.column->data().substr(fraction.row * sizeof(double), sizeof(double));
    }
  }

  void Result(const AggregateTypes& types, Column& out) const {
    if (histogram.empty() || fractions.empty()) return out.AppendNull();
    Column& numbers = types.result.IsNested() ? out.mutable_child(0) : out;
    for (ByteReader in(fractions); !in.AtEnd();) numbers.Append<double>(histogram.Interpolate(in.ReadFixed<double>()));
    if (types.result.IsNested()) out.FinishList();
  }
  void Fields(auto&& visit) { visit(fractions, histogram); }
  size_t HeapBytes() const { return histogram.HeapBytes(); }
  void VisitLists(ListVisitor visit) { histogram.VisitLists(visit); }
  size_t ResultBytes() const { return fractions.size(); }
};

void PreparePercentile(Args& args) {
  if (args.size() == 2) args.push_back(MakeInt(1));
  if (args.size() != 3 || !args[0]->type.IsNumeric() || !args[2]->type.IsInteger()) return;
  const bool several = args[1]->type.kind() == TypeKind::kArray;
  if (!(several ? args[1]->type.child(0) : args[1]->type).IsNumeric()) return;
  args = {MakeCast(args[0], Type::Double()), MakeCast(args[1], several ? Type::Array(Type::Double()) : Type::Double()),
          MakeCast(args[2], Type::BigInt())};
  const ExprPtr wanted = FoldConstants(args[1], {});
  if (wanted->kind == Expr::Kind::kLiteral && !wanted->literal->IsNull(0)) {
    Percentile().Remember({wanted->literal.get(), 0, &wanted->type});
  }
}

std::optional<Type> PercentileType(std::span<const Type> args) {
  if (args.size() != 3 || args[0].kind() != TypeKind::kDouble || args[2].kind() != TypeKind::kBigInt)
    return std::nullopt;
  const Type wanted = args[1].Nullable();
  return wanted == Type::Double() || wanted == Type::Array(Type::Double()) ? std::optional(wanted) : std::nullopt;
}

}  // namespace

void RegisterStatistics(std::vector<Aggregate>& list) {
  list.push_back(
      SpreadAggregate<false, false>("VAR_POP(number)", "The variance of the population, in the number's type."));
  list.push_back(SpreadAggregate<true, false>("VAR_SAMP(number)", "The variance of the sample."));
  list.push_back(SpreadAggregate<true, false>("VARIANCE(number)", "The same as VAR_SAMP."));
  list.push_back(SpreadAggregate<false, true>("STDDEV_POP(number)", "The standard deviation of the population."));
  list.push_back(SpreadAggregate<true, true>("STDDEV_SAMP(number)", "The standard deviation of the sample."));
  list.push_back(SpreadAggregate<true, true>("STDDEV(number)", "The same as STDDEV_SAMP."));
  list.push_back({"PERCENTILE(number, percentage[, frequency])",
                  "The exact percentile, for a percentage from 0 to 1 or for an array of them.", PercentileType,
                  Adapt<Percentile>, PreparePercentile});
}

}  // namespace millrace::functions
