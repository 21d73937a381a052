#include <algorithm>
#include <functional>

#include "functions/binding.h"
#include "functions/decimal_math.h"
#include "functions/scalars/scalars.h"

namespace millrace::functions {
namespace {

template <typename T, typename Test>
void TestRows(const Operand& left, const Operand& right, std::span<uint8_t> out, Test test) {
  const Reader<T> lefts(left);
  const Reader<T> rights(right);
  for (size_t row = 0; row < out.size(); ++row) out[row] = test(lefts(row), rights(row));
}

// What lies under a NULL is compared too.
template <typename Relation>
void CompareRows(const Operand& left, const Operand& right, std::span<uint8_t> out) {
  const Layout layout = left.column->layout();
  if (layout == Layout::kBytes) {
    TestRows<std::string_view>(left, right, out, Relation());
  } else if (layout > Layout::kBytes) {
    TestRows<Value>(left, right, out, [](Value a, Value b) { return Relation()(CompareValues(a, b), 0); });
  } else if (left.type->scale() != right.type->scale()) {
    TestRows<Decimal>(left, right, out, [](Decimal a, Decimal b) { return Relation()(CompareDecimals(a, b), 0); });
  } else {
    VisitFixedWidth(layout, [&]<typename T>(T) { TestRows<T>(left, right, out, Relation()); });
  }
}

template <typename Relation, bool kSwapped = false>
ColumnPtr Compare(const Call& call) {
  Column out(call.type);
  CompareRows<Relation>(call.args[kSwapped], call.args[!kSwapped], {out.Extend<uint8_t>(call.rows), call.rows});
  AddArgumentNulls(call, out);
  return Share(std::move(out));
}

template <bool kDistinct>
ColumnPtr CompareWithNulls(const Call& call) {
  Column out(call.type);
  const std::span<uint8_t> results(out.Extend<uint8_t>(call.rows), call.rows);
  const Operand& left = call.args[0];
  const Operand& right = call.args[1];
  CompareRows<std::conditional_t<kDistinct, std::not_equal_to<>, std::equal_to<>>>(left, right, results);
  for (const size_t row : call.wanted.WhereNull(*left.column)) {
    results[row] = right.column->IsNull(row & right.row_mask()) != kDistinct;
  }
  for (const size_t row : call.wanted.WhereNull(*right.column)) {
    results[row] = left.column->IsNull(row & left.row_mask()) != kDistinct;
  }
  return Share(std::move(out));
}

template <bool kNull>
ColumnPtr TestNull(const Call& call) {
  return Share(call.wanted.WhereNull(*call.args[0].column).ToColumn(kNull));
}

// The candidates of an IN whose list is constant, as the bytes that a column holds them in.
class Candidates {
 public:
  static std::string_view BytesOf(const Column& column, size_t row) {
    if (column.layout() == Layout::kBytes) return column.GetBytes(row);
    const size_t width = VisitFixedWidth(column.layout(), [](auto value) { return sizeof value; });
    return {column.data().data() + row * width, width};
  }

  void Load(std::span<const Operand> candidates) {
    if (has_null_ || !sorted_.empty()) return;
    for (const Operand& candidate : candidates) {
      has_null_ |= candidate.column->IsNull(0);
      if (!candidate.column->IsNull(0)) sorted_.emplace_back(BytesOf(*candidate.column, 0));
    }
    std::sort(sorted_.begin(), sorted_.end(), Before);
  }

  bool has_null() const { return has_null_; }
  bool Contains(std::string_view bytes) const {
    return std::binary_search(sorted_.begin(), sorted_.end(), bytes, Before);
  }

 private:
  // Most steps of a search end at the length or the first byte.
  static constexpr auto Before = [](std::string_view a, std::string_view b) {
    if (a.size() != b.size()) return a.size() < b.size();
    if (!a.empty() && a[0] != b[0]) return a[0] < b[0];
    return a < b;
  };

  std::vector<std::string> sorted_;
  bool has_null_ = false;
};

ColumnPtr InList(const Call& call) {
  Candidates& candidates = call.State<Candidates>();
  candidates.Load(call.args.subspan(1));
  const Column& values = *call.args[0].column;
  Column out(call.type);
  uint8_t* const results = out.Extend<uint8_t>(values.size());
  for (size_t row = 0; row < values.size(); ++row) {
    results[row] = candidates.Contains(Candidates::BytesOf(values, row));
    if (candidates.has_null() && !results[row]) out.SetNull(row);
  }
  out.AddNullsOf(values);
  return Share(std::move(out));
}

// Whether a kernel can compare the two as they are. Leaving out a cast keeps a time attribute recognisable.
bool AreComparable(const Type& left, const Type& right) {
  if (left.HasLength()) return left.IsString() ? right.IsString() : right.IsBinary();
  if (left.IsNested()) return left.Nullable() == right.Nullable();
  return left.kind() == right.kind() && left.layout() == right.layout() && left.scale() == right.scale();
}

// A string is read as the type of the other operand, a date as its midnight, and a TIMESTAMP as the session's time.
ExprPtr Adapt(const ExprPtr& operand, const Type& other, bool for_equality) {
  if (operand->type.IsString() && other.kind() != TypeKind::kNull && other.layout() < Layout::kBytes) {
    if (for_equality && !other.IsNumeric() && operand->kind != Expr::Kind::kLiteral) return MakeTryCast(operand, other);
    return MakeCast(operand, other);
  }
  if (operand->type.kind() == TypeKind::kTimestamp && other.kind() == TypeKind::kTimestampLtz) {
    return MakeCast(operand, Type::TimestampLtz(operand->type.precision()));
  }
  return operand->type.kind() == TypeKind::kDate && other.IsTimestamp() ? MakeCast(operand, other) : operand;
}

void MakeComparable(const Function& function, Args& args, bool for_equality) {
  function.RequireCount(args, 2, 2);
  args = {Adapt(args[0], args[1]->type, for_equality), Adapt(args[1], args[0]->type, for_equality)};
  if (AreComparable(args[0]->type, args[1]->type)) return;
  const std::optional<Type> common = CommonTypeOf(args);
  if (!common) function.Reject(args, "cast one side to the type of the other");
  // No decimal holds both DECIMAL(38, 0) and DECIMAL(38, 18).
  const bool would_round =
      common->kind() == TypeKind::kDecimal && common->scale() < std::max(args[0]->type.scale(), args[1]->type.scale());
  for (ExprPtr& arg : args) {
    if (would_round) {
      arg = MakeCast(arg, AsDecimalType(arg->type));
    } else if (!AreComparable(arg->type, *common)) {
      arg = MakeCast(arg, *common);
    }
  }
}

ExprPtr BindOrdering(const Function& function, Args args) {
  MakeComparable(function, args, false);
  if (args[0]->type.HoldsVariant()) function.Reject(args, "a VARIANT has no order");
  if (args[0]->type.HoldsBitmap()) function.Reject(args, "a BITMAP has no order");
  return function.MakeCall(Type::Boolean(), std::move(args));
}

bool AreWrittenRows(const Args& args) {
  return IsCallOf(*args[0], "ROW") && IsCallOf(*args[1], "ROW") && args[0]->args.size() == args[1]->args.size();
}

ExprPtr BindEquality(const Function& function, Args args) {
  function.RequireCount(args, 2, 2);
  if (AreWrittenRows(args)) {
    Args fields;
    for (size_t i = 0; i < args[0]->args.size(); ++i)
      fields.push_back(function.Bind({args[0]->args[i], args[1]->args[i]}));
    return MakeCall(function.name() == "=" ? "AND" : "OR", std::move(fields));
  }
  for (const size_t i : {0, 1}) {
    if (args[i]->type.IsString() && args[1 - i]->type.IsNumeric()) {
      function.Reject(args, "cast one side to the type of the other");
    }
  }
  MakeComparable(function, args, true);
  return function.MakeCall(Type::Boolean(), std::move(args));
}

ExprPtr BindDistinctness(const Function& function, Args args) {
  MakeComparable(function, args, true);
  return MakeTypedCall(function.name(), Type::Boolean().NotNull(), std::move(args));
}

ExprPtr BindNullTest(const Function& function, Args args) {
  function.RequireCount(args, 1, 1);
  return MakeTypedCall(function.name(), Type::Boolean().NotNull(), std::move(args));
}

bool IsLiteral(const ExprPtr& expr) {
  const bool converted = expr->args.size() == 1 && (IsCallOf(*expr, "CAST") || IsCallOf(*expr, "-"));
  return converted ? IsLiteral(expr->args[0]) : expr->kind == Expr::Kind::kLiteral;
}

ExprPtr BindIn(const Function& function, Args args) {
  function.RequireCount(args, 2);
  const ExprPtr value = args[0];
  const bool literals = std::all_of(args.begin() + 1, args.end(), IsLiteral);
  // A few comparisons of whole columns are quicker than a search for each row.
  constexpr size_t kFewCandidates = 3;
  if (literals && args.size() - 1 > kFewCandidates) {
    const std::optional<Type> common = CommonTypeOf(args);
    const bool bytes_decide =
        common && !common->IsNested() && !common->IsFloating() && common->precision() != Type::kMaxDecimalPrecision;
    if (bytes_decide && Unify(args)) return function.MakeCall(Type::Boolean(), std::move(args));
  }
  Args tests;
  for (size_t i = 1; i < args.size(); ++i) {
    tests.push_back(MakeCall("=", {Adapt(value, args[i]->type, true), Adapt(args[i], value->type, true)}));
  }
  return MakeCall("OR", std::move(tests));
}

}  // namespace

void RegisterComparison(Registry& r) {
  r.Section("Comparison");
  r.Add("=", "a = b", "Whether the values are equal.").BindWith(BindEquality).Vectorised(Compare<std::equal_to<>>);
  r.Add("<>", "a <> b", "Whether they differ.").BindWith(BindEquality).Vectorised(Compare<std::not_equal_to<>>);
  r.Add("<", "a < b", "Whether `a` is less.").BindWith(BindOrdering).Vectorised(Compare<std::less<>>);
  r.Add("<=", "a <= b", "Whether `a` is less or equal.").BindWith(BindOrdering).Vectorised(Compare<std::less_equal<>>);
  r.Add(">", "a > b", "Whether `a` is greater.").BindWith(BindOrdering).Vectorised(Compare<std::less<>, true>);
  r.Add(">=", "a >= b", "Whether `a` is greater or equal.")
      .BindWith(BindOrdering)
      .Vectorised(Compare<std::less_equal<>, true>);
  r.Add("IS NULL", "a IS NULL", "Whether the value is NULL.").BindWith(BindNullTest).Vectorised(TestNull<true>);
  r.Add("IS NOT NULL", "a IS NOT NULL", "Whether it is not.").BindWith(BindNullTest).Vectorised(TestNull<false>);
  r.Add("IS DISTINCT FROM", "a IS DISTINCT FROM b", "Like `<>`, with NULL as a value like any other.")
      .BindWith(BindDistinctness)
      .Vectorised(CompareWithNulls<true>);
  r.Add("IS NOT DISTINCT FROM", "a IS NOT DISTINCT FROM b", "Like `=`, with NULL as a value like any other.")
      .BindWith(BindDistinctness)
      .Vectorised(CompareWithNulls<false>);
  r.Add("IN", "a IN (b, ...)", "Whether `a` equals one of the list.").BindWith(BindIn).Vectorised(InList);
}

}  // namespace millrace::functions
