#include "planner/binder/early_filter.h"

#include "functions/typing.h"
#include "planner/plan/basic/calc.h"
#include "planner/plan/join/join.h"
#include "planner/plan/order/over.h"

namespace millrace::planner {
namespace {

NodePtr FilterAbove(const NodePtr& node, ExprList conditions) {
  return Filter(node, Conjunction(std::move(conditions)));
}

NodePtr FilterJoins(const NodePtr& node, ExprList conditions) {
  const NodePtr join = IsJoin(*node) && !conditions.empty() ? node->AcceptFilter(conditions, FilterJoins) : node;
  return FilterAbove(join, std::move(conditions));
}

// Whether a column is that of the last function of an OVER, with nothing but projections in between.
bool IsRank(const Node& node, uint32_t column) {
  const auto* calc = dynamic_cast<const Calc*>(&node);
  if (calc == nullptr) return IsOver(node) && column + 1 == node.width();
  const Expr& value = *calc->projections()[column].value;
  return !calc->condition() && value.kind == Expr::Kind::kColumn && IsRank(*calc->input(), value.index);
}

NodePtr FilterRank(const NodePtr& node, ExprList conditions) {
  const auto* calc = dynamic_cast<const Calc*>(node.get());
  if (calc == nullptr) {
    const NodePtr limited = node->AcceptFilter(conditions, FilterAbove);
    return FilterAbove(limited ? limited : node, std::move(conditions));
  }
  std::vector<Projection> projections = calc->projections();
  ExprList values;
  for (const Projection& projection : projections) values.push_back(projection.value);
  for (ExprPtr& condition : conditions) condition = Substitute(condition, values);
  const NodePtr input = FilterRank(calc->input(), std::move(conditions));
  for (Projection& projection : projections) projection.time = ProjectionOf(*input, projection.value, "").time;
  return Project(input, std::move(projections));
}

}  // namespace

NodePtr FilterAtOnce(const NodePtr& node, ExprList conditions, const EvalContext& context) {
  ExprList on_rank = Extract(conditions, [&](const ExprPtr& condition) {
    const ColumnList read = ColumnsRead(*condition);
    return read.size() == 1 && IsRank(*node, read[0]) && IsDeterministic(*condition);
  });
  for (ExprPtr& condition : on_rank) condition = FoldConstants(condition, context);
  if (!on_rank.empty()) return FilterAbove(FilterRank(node, std::move(on_rank)), std::move(conditions));
  ExprList movable = Extract(conditions, [](const ExprPtr& condition) { return IsDeterministic(*condition); });
  return FilterAbove(FilterJoins(node, std::move(movable)), std::move(conditions));
}

}  // namespace millrace::planner
