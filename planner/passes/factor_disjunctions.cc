// An equality that every branch of an OR has is a condition of its own, and so can be the key of a join:
//   (a.x = b.x AND a.y = 1) OR (b.x = a.x AND b.y = 2)   is   a.x = b.x AND (a.y = 1 OR b.y = 2)
// That holds with NULLs too. A plan that loses no cross product by it stays as it is, and so does its stored state.

#include <algorithm>

#include "functions/typing.h"
#include "planner/passes/passes.h"
#include "planner/plan/basic/calc.h"
#include "planner/plan/join/join_parts.h"

namespace millrace::planner {
namespace {

// Adds the conjuncts of each operand of nested ORs.
void AddBranches(const ExprPtr& condition, std::vector<ExprList>& branches) {
  if (IsCall(*condition, "OR")) {
    for (const ExprPtr& operand : condition->args) AddBranches(operand, branches);
  } else {
    branches.push_back(Conjuncts(condition));
  }
}

bool SameCondition(const Expr& a, const Expr& b) {
  const bool are_equalities = IsCall(a, "=") && IsCall(b, "=");
  return SameExpr(a, b) || (are_equalities && SameExpr(*a.args[0], *b.args[1]) && SameExpr(*a.args[1], *b.args[0]));
}

// Conjuncts that together say the same as the condition.
ExprList Factor(const ExprPtr& condition) {
  if (!IsCall(*condition, "OR")) return {condition};
  std::vector<ExprList> branches;
  AddBranches(condition, branches);
  ExprList common;
  const ExprList candidates = branches[0];
  for (const ExprPtr& candidate : candidates) {
    const auto is_candidate = [&](const ExprPtr& conjunct) { return SameCondition(*conjunct, *candidate); };
    const auto has_candidate = [&](const ExprList& branch) { return std::ranges::any_of(branch, is_candidate); };
    if (!IsDeterministic(*candidate) || !std::ranges::all_of(branches, has_candidate)) continue;
    common.push_back(candidate);
    for (ExprList& branch : branches) std::erase_if(branch, is_candidate);
  }
  if (common.empty()) return {condition};
  // A branch with nothing left is TRUE, and then so is the rest of the OR.
  if (std::ranges::any_of(branches, &ExprList::empty)) return common;
  ExprList rests;
  for (ExprList& branch : branches) rests.push_back(Conjunction(std::move(branch)));
  common.push_back(MakeCall("OR", std::move(rests)));
  return common;
}

ExprList FactorEach(const ExprList& conditions) {
  ExprList factored;
  for (const ExprPtr& condition : conditions) {
    for (ExprPtr& factor : Factor(condition)) factored.push_back(std::move(factor));
  }
  return factored;
}

NodePtr FactorConditionsOf(const NodePtr& node) {
  if (const std::optional<JoinParts> join = PartsOfJoin(*node)) {
    return MakeJoin(node->input(0), node->input(1), FactorEach(join->conditions), join->options);
  }
  const auto* calc = dynamic_cast<const Calc*>(node.get());
  if (calc == nullptr) return node;
  return std::make_shared<Calc>(calc->input(), Conjunction(FactorEach(Conjuncts(calc->condition()))),
                                calc->projections());
}

size_t CountCrossProducts(const Plan& plan) {
  return std::ranges::count_if(TopologicalOrder(plan), [](const NodePtr& node) { return IsCrossProduct(*node); });
}

}  // namespace

Plan FactorDisjunctions(const Plan& plan, const PassContext& context) {
  const size_t cross_products = CountCrossProducts(plan);
  if (cross_products == 0 || !context.removes_cross_products) return plan;
  const Plan factored =
      Simplify(Transform(plan, [](const Node&, const NodePtr& node) { return FactorConditionsOf(node); }), context);
  return CountCrossProducts(factored) < cross_products ? factored : plan;
}

}  // namespace millrace::planner
