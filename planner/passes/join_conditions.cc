// In SQL, `FROM a, b WHERE a.x = b.x` is a way to write `a JOIN b ON a.x = b.x`. Each node's own rule for filters does
// the work here, as it does in Simplify, but this pass stops at the first node that is no join.

#include "functions/typing.h"
#include "planner/passes/passes.h"
#include "planner/passes/where_rules.h"
#include "planner/plan/basic/where.h"
#include "planner/plan/join/join.h"

namespace millrace::planner {

NodePtr FilterJoins(const NodePtr& input, ExprList conditions) {
  const ExprList pinned = Extract(conditions, [](const ExprPtr& condition) { return !IsDeterministic(*condition); });
  NodePtr node = input;
  if (IsJoin(*input) && !conditions.empty()) node = input->AcceptFilter(conditions, FilterJoins);
  return Filter(Filter(node, Conjunction(std::move(conditions))), Conjunction(pinned));
}

Plan PlaceJoinConditions(const Plan& plan, const PassContext&) {
  return Transform(plan, [](const Node&, const NodePtr& node) {
    const auto* where = dynamic_cast<const Where*>(node.get());
    if (where == nullptr || !IsJoin(*where->input())) return node;
    return FilterJoins(where->input(), Conjuncts(where->condition()));
  });
}

}  // namespace millrace::planner
