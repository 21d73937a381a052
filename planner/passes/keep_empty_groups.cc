// By SQL an aggregate without GROUP BY has one row, even over no input. Flink's streaming aggregate emits nothing until
// its first row comes, which is harmless on the way to a sink, and which scripts rely on there. But an operator that
// combines the row with others would go wrong:
//
//   SELECT id, (SELECT COUNT(*) FROM refunds) FROM orders     would give NULL, not 0, until the first refund
//
// So an aggregate that feeds a join, a union or another aggregate keeps its empty group. The plan's shape stays the
// same, and with it the meaning of all stored state. An empty grouping set, such as the total of a ROLLUP, is an
// aggregate without GROUP BY too.
//
// Every job begins with no input, so the empty row is left out where it would fail the job before its first row:
//
//   SELECT id, price / (SELECT COUNT(*) FROM orders) FROM orders

#include "planner/passes/empty_row.h"
#include "planner/passes/passes.h"
#include "proto/operators/aggregate.pb.h"

namespace millrace::planner {
namespace {

using Spec = pb::GroupAggregateSpec;

// For each operator, whether its rows reach one that combines rows.
std::vector<bool> FindCombined(const PhysicalPlan& plan) {
  std::vector<bool> is_combined(plan.operators.size());
  for (size_t id = plan.operators.size(); id-- > 0;) {
    const OperatorDraft& consumer = plan[id];
    const bool combines = consumer.inputs.size() > 1 || consumer.SpecAs<Spec>() != nullptr;
    if (!combines && !is_combined[id]) continue;
    for (const Edge& input : consumer.inputs) is_combined[input.from] = true;
  }
  return is_combined;
}

}  // namespace

PhysicalPlan KeepEmptyGroups(const PhysicalPlan& plan, const PassContext& context) {
  const std::vector<bool> is_combined = FindCombined(plan);
  PhysicalPlan result = plan;
  for (size_t id = 0; id < plan.operators.size(); ++id) {
    const Spec* aggregate = plan[id].SpecAs<Spec>();
    if (!is_combined[id] || aggregate == nullptr) continue;
    if (!aggregate->keys().empty() && aggregate->empty_sets().empty()) continue;
    if (aggregate->emit() == Spec::AT_END || EmptyRowWouldFail(plan, id, context.eval)) continue;
    Spec spec = *aggregate;
    spec.set_keeps_empty_group(true);
    result.operators[id].SetSpec(spec);
    if (spec.keys().empty()) {
      result.operators[id].state = "the accumulators of its one group, which is emitted even if it is empty";
    } else {
      result.operators[id].state += "; those of the total, which is emitted even if it is empty";
    }
  }
  return result;
}

}  // namespace millrace::planner
