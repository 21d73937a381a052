#include <map>

#include "planner/passes/passes.h"
#include "planner/plan/basic/calc.h"
#include "planner/plan/graph_builder.h"

namespace millrace::planner {
namespace {

bool CallsCurrentWatermark(const Node& node) {
  Demand columns_only = Demand::Everything(node.width());
  columns_only.watermarks = false;
  return dynamic_cast<const Calc*>(&node) != nullptr && node.Needs(columns_only)[0].watermarks;
}

}  // namespace

PhysicalPlan ChooseOperators(const Plan& plan, const Settings& settings, uint32_t default_parallelism) {
  GraphBuilder graph(settings, default_parallelism);
  const std::vector<NodePtr> order = TopologicalOrder(plan);
  std::map<const Node*, bool> update_before;
  for (auto node = order.rbegin(); node != order.rend(); ++node) {
    if (CallsCurrentWatermark(**node)) graph.NoteReadingOfWatermarks();
    const bool needs = (*node)->NeedsUpdateBefore(update_before[node->get()]);
    for (const NodePtr& input : (*node)->inputs()) update_before[input.get()] |= needs;
  }
  std::map<const Node*, OperatorId> lowered;
  for (const NodePtr& node : order) {
    std::vector<OperatorId> inputs;
    for (const NodePtr& input : node->inputs()) inputs.push_back(lowered.at(input.get()));
    lowered[node.get()] = node->Lower(graph, inputs, update_before[node.get()]);
  }
  return graph.Finish();
}

}  // namespace millrace::planner
