// Follows the empty row through the plan as constants. For `SELECT price / n FROM orders, (SELECT COUNT(*) AS n ...)`:
//
//   the aggregate gives   (0)
//   the join gives        (price, 0)
//   the Calc computes     price / 0, which would fail

#include "planner/passes/empty_row.h"

#include <algorithm>
#include <map>

#include "functions/typing.h"
#include "planner/plan/expr_tools.h"
#include "proto/convert.h"
#include "proto/operators/aggregate.pb.h"
#include "proto/operators/basic.pb.h"
#include "proto/operators/join.pb.h"

namespace millrace::planner {
namespace {

bool IsKnown(const ExprPtr& value) { return value->kind == Expr::Kind::kLiteral; }
bool IsNull(const ExprPtr& value) { return IsKnown(value) && value->literal->IsNull(0); }
bool IsNeverTrue(const ExprPtr& value) { return IsKnown(value) && !IsLiteral(*value, true); }

ExprList UnknownRow(const OperatorDraft& draft) {
  ExprList row;
  for (const PlanColumn& column : draft.columns) row.push_back(MakeColumnRef(row.size(), column.type));
  return row;
}

class EmptyRowTrace {
 public:
  EmptyRowTrace(const PhysicalPlan& plan, const EvalContext& context) : plan_(plan), context_(context) {}

  // Takes the number of an empty grouping set, or nothing for an aggregate without keys.
  bool FailsFrom(OperatorId aggregate, std::optional<int32_t> set) {
    ExprList& empty = rows_[aggregate];
    empty = UnknownRow(plan_[aggregate]);
    for (ExprPtr& result : empty) {
      if (result->type.nullable()) {
        result = MakeNull(result->type);
      } else if (result->type.IsNumeric()) {
        result = Zero(result->type);
      }
    }
    const auto& spec = *plan_[aggregate].SpecAs<pb::GroupAggregateSpec>();
    if (set) empty[spec.keys_size() - 1] = MakeInt(*set);
    if (spec.has_empty_sets_condition() && !MayHold(spec.empty_sets_condition(), empty)) return fails_;
    for (OperatorId id = aggregate + 1; id < plan_.operators.size() && !fails_; ++id) {
      const auto is_reached = [&](const Edge& input) { return rows_.contains(input.from); };
      if (std::ranges::any_of(plan_[id].inputs, is_reached)) Follow(id);
    }
    return fails_;
  }

 private:
  ExprPtr Zero(const Type& type) const { return FoldConstants(MakeCast(MakeInt(0), type), context_); }

  bool IsZero(const ExprPtr& value) const {
    if (!IsKnown(value) || !value->type.IsNumeric()) return false;
    return IsLiteral(*FoldConstants(MakeCall("=", {value, MakeInt(0)}), context_), true);
  }

  // The columns of the inputs, side by side.
  ExprList InputOf(const OperatorDraft& draft) const {
    ExprList values;
    for (const Edge& input : draft.inputs) {
      const ExprList row = rows_.contains(input.from) ? rows_.at(input.from) : UnknownRow(plan_[input.from]);
      values.insert(values.end(), row.begin(), row.end());
    }
    return values;
  }

  void Follow(OperatorId id) {
    const OperatorDraft& draft = plan_[id];
    const ExprList input = InputOf(draft);
    ExprList row = UnknownRow(draft);
    if (const auto* calc = draft.SpecAs<pb::CalcSpec>()) {
      if (calc->has_condition() && !MayHold(calc->condition(), input)) return;
      for (int i = 0; i < calc->projections_size(); ++i) row[i] = Compute(calc->projections(i), input);
    } else if (const auto* aggregate = draft.SpecAs<pb::GroupAggregateSpec>()) {
      Aggregate(*aggregate, input, row);
    } else if (draft.SpecAs<pb::UnionSpec>() != nullptr) {
      for (size_t i = 0; i < input.size(); ++i) {
        if (IsKnown(input[i])) row[i % row.size()] = input[i];
      }
    } else {
      CheckOther(draft, input);
      // The other operators begin their output with their inputs' columns, if they pass any on.
      for (size_t i = 0; i < std::min(row.size(), input.size()); ++i) {
        if (input[i]->type.Nullable() == row[i]->type.Nullable()) row[i] = input[i];
      }
    }
    // Only literals are kept, or an expression would grow with each operator.
    rows_[id] = UnknownRow(draft);
    for (size_t i = 0; i < row.size(); ++i) {
      if (IsKnown(row[i])) rows_[id][i] = row[i];
    }
  }

  // A sum or an extreme of one NULL is NULL, and that of one 0 is 0.
  void Aggregate(const pb::GroupAggregateSpec& spec, const ExprList& input, ExprList& row) const {
    size_t column = 0;
    for (const uint32_t key : spec.keys()) row[column++] = input[key];
    for (const pb::AggregateCall& call : spec.calls()) {
      ExprPtr& result = row[column++];
      if (call.args_size() != 1 || !result->type.nullable()) continue;
      const ExprPtr& argument = input[call.args(0)];
      if (IsNull(argument)) result = MakeNull(result->type);
      if (IsZero(argument) && result->type.IsNumeric()) result = Zero(result->type);
    }
  }

  void CheckOther(const OperatorDraft& draft, const ExprList& input) {
    if (const auto* join = draft.SpecAs<pb::JoinSpec>(); join != nullptr && join->has_condition()) {
      Compute(join->condition(), input);
    }
    if (const auto* not_null = draft.SpecAs<pb::NotNullSpec>(); not_null != nullptr && !not_null->drop()) {
      fails_ |= std::ranges::any_of(not_null->columns(), [&](uint32_t column) { return IsNull(input[column]); });
    }
  }

  bool MayHold(const pb::Expr& condition, const ExprList& input) {
    return std::ranges::none_of(Conjuncts(Compute(condition, input)), IsNeverTrue);
  }

  // Gives a literal if the value is known, and notes whether computing it would fail.
  ExprPtr Compute(const pb::Expr& expr, const ExprList& input) {
    const ExprPtr value = PropagateNulls(FoldConstants(Substitute(FromProto(expr), input), context_));
    fails_ |= Fails(*value);
    return value;
  }

  // Arithmetic on NULL is NULL, whatever its other operand is.
  static ExprPtr PropagateNulls(const ExprPtr& expr) {
    const auto is_call = [&](std::string_view function) { return IsCall(*expr, function); };
    constexpr std::string_view kStrict[] = {"+", "-", "*", "/", "%", "||", "CAST", "ROUND"};
    if (std::ranges::none_of(kStrict, is_call)) return expr;
    const bool has_null = std::ranges::any_of(expr->args, IsNull, PropagateNulls);
    return has_null ? MakeNull(expr->type) : expr;
  }

  // Requires that constants have been folded, which leaves those whose computation fails.
  bool Fails(const Expr& expr) const {
    const ExprList& args = expr.args;
    const auto fails = [&](const ExprPtr& arg) { return Fails(*arg); };
    const auto is_true = [](const ExprPtr& arg) { return IsLiteral(*arg, true); };
    if (IsCall(expr, "CASE")) {
      for (size_t i = 0; i + 1 < args.size(); i += 2) {
        if (IsNeverTrue(args[i])) continue;
        if (fails(args[i]) || fails(args[i + 1])) return true;
        if (is_true(args[i])) return false;
      }
      return fails(args.back());
    }
    if (IsCall(expr, "AND") && std::ranges::any_of(args, IsNeverTrue)) return false;
    if (IsCall(expr, "OR") && std::ranges::any_of(args, is_true)) return false;
    if (IsCall(expr, "CAST") && IsKnown(args[0])) return true;
    if ((IsCall(expr, "/") || IsCall(expr, "%")) && IsZero(args[1]) && !IsNull(args[0])) return true;
    return std::ranges::any_of(args, fails);
  }

  const PhysicalPlan& plan_;
  const EvalContext& context_;
  std::map<OperatorId, ExprList> rows_;  // Of the operators that the row reaches. A literal stands for what is known.
  bool fails_ = false;
};

}  // namespace

bool EmptyRowWouldFail(const PhysicalPlan& plan, OperatorId aggregate, const EvalContext& context) {
  const auto fails = [&](std::optional<int32_t> set) { return EmptyRowTrace(plan, context).FailsFrom(aggregate, set); };
  const auto& sets = plan[aggregate].SpecAs<pb::GroupAggregateSpec>()->empty_sets();
  return sets.empty() ? fails(std::nullopt) : std::ranges::any_of(sets, fails);
}

}  // namespace millrace::planner
