#pragma once

#include <utility>

#include "functions/kernel/column_access.h"
#include "functions/kernel/pattern_cache.h"

// Turns a plain C++ function into a kernel. Its parameters are, in this order:
//
//   the SQL arguments   A type from values.h. The function is not called for a row in which one is NULL.
//                       std::optional<T> takes NULL too.
//                       const P& takes a string, and gets P(string). Each distinct string is compiled only once.
//                       Variadic<T>, as the last, takes one or more.
//   const Call&         Optional: the result type and the time zone.
//   Buffer&             Optional: receives a string result. The function returns void, or false for NULL.
//   or Column&          Optional: receives one value of any type.
//
// Otherwise it returns its result, as a std::optional if that can be NULL. A noexcept function with a fixed-width
// result runs on every row without a test, so it must be harmless on any value.
namespace millrace::functions {

template <typename T>
class Variadic {
 public:
  Variadic(std::span<const Operand> operands, size_t row) : operands_(operands), row_(row) {}

  size_t size() const { return operands_.size(); }
  size_t row() const { return row_; }
  T operator[](size_t index) const { return Reader<T>(operands_[index])(row_); }

 private:
  std::span<const Operand> operands_;
  size_t row_;
};

// What a C++ parameter takes from SQL.
struct Parameter {
  enum class Count : uint8_t { kNone, kOne, kMany };

  Count count = Count::kNone;
  TypeKind kind = TypeKind::kNull;  // kNull for any.
  bool takes_null = false;
};

// The wanted rows in which no argument is NULL, but for those that take it.
RowSet RowsToCompute(const Call& call, std::span<const Parameter> parameters);

namespace adapter {

// Supplies one parameter for each row.
template <typename T>
struct Supply : Reader<T> {
  static constexpr Parameter kParameter{Parameter::Count::kOne, KindOf<T>(), kIsOptional<T>};
  Supply(const Call& call, size_t index, Column&) : Reader<T>(call.args[index]) {}
};

template <typename T>
struct Supply<Variadic<T>> {
  static constexpr Parameter kParameter{Parameter::Count::kMany, KindOf<T>(), kIsOptional<T>};
  Supply(const Call& call, size_t index, Column&) : operands(call.args.subspan(index)) {}
  Variadic<T> operator()(size_t row) const { return {operands, row}; }

  std::span<const Operand> operands;
};

template <typename P>
struct Supply<const P&> {
  static constexpr Parameter kParameter{Parameter::Count::kOne, TypeKind::kVarchar};
  Supply(const Call& call, size_t index, Column&)
      : text(call.args[index]),
        constant(call.args[index].row_mask() == 0),
        cache(call.State<PatternCache>(index + 1)) {}
  const P& operator()(size_t row) {
    if (!constant || pattern == nullptr) pattern = &cache.Get<P>(text(row));
    return *pattern;
  }

  Reader<std::string_view> text;
  bool constant;
  PatternCache& cache;
  const P* pattern = nullptr;
};

template <typename T>
struct SupplyAlways {
  static constexpr Parameter kParameter{};
  T& operator()(size_t) const { return value; }

  T& value;
};
template <>
struct Supply<const Call&> : SupplyAlways<const Call> {
  Supply(const Call& call, size_t, Column&) : SupplyAlways{call} {}
};
template <>
struct Supply<Buffer&> : SupplyAlways<Buffer> {
  Supply(const Call&, size_t, Column& out) : SupplyAlways{out.mutable_data()} {}
};
template <>
struct Supply<Column&> : SupplyAlways<Column> {
  Supply(const Call&, size_t, Column& out) : SupplyAlways{out} {}
};

}  // namespace adapter

template <auto Function>
class Adapter;

template <typename Result, typename... Args, bool kHarmless, Result (*Function)(Args...) noexcept(kHarmless)>
class Adapter<Function> {
  static constexpr bool kWritesBytes = kIsOneOf<Buffer&, Args...>;

 public:
  static constexpr Parameter kParameters[] = {adapter::Supply<Args>::kParameter..., {}};
  static constexpr TypeKind kResult = kWritesBytes ? TypeKind::kVarchar : KindOf<Result>();
  static constexpr bool kMayGiveNull = kIsOptional<Result> || (kWritesBytes && !std::is_void_v<Result>);

  static ColumnPtr Run(const Call& call) {
    Column out(call.type);
    [&]<size_t... kIndexes>(std::index_sequence<kIndexes...>) {
      Loop(call, out, adapter::Supply<Args>(call, kIndexes, out)...);
    }(std::index_sequence_for<Args...>());
    return Share(std::move(out));
  }

 private:
  static void Loop(const Call& call, Column& out, adapter::Supply<Args>... args) {
    if constexpr (kHarmless && kIsStored<Result>) {
      static_assert(!(kIsOptional<Args> || ...));
      Result* const results = out.Extend<Result>(call.rows);
      for (size_t row = 0, rows = call.rows; row < rows; ++row) results[row] = Function(args(row)...);
      AddArgumentNulls(call, out);
    } else {
      out.Reserve(call.rows);
      for (const size_t row : RowsToCompute(call, kParameters)) {
        if (out.size() != row) out.AppendNulls(row - out.size());
        Apply(out, args(row)...);
      }
      out.AppendNulls(call.rows - out.size());
    }
  }

  static void Apply(Column& out, Args... args) {
    if constexpr (std::is_void_v<Result>) {
      Function(args...);
      if constexpr (kWritesBytes) out.FinishBytes();
    } else if constexpr (kWritesBytes) {
      if (Function(args...)) {
        out.FinishBytes();
      } else {
        out.Truncate(out.size());
      }  // The loop fills the gap with NULL.
    } else {
      AppendResult(Function(args...), out);
    }
  }
};

}  // namespace millrace::functions
