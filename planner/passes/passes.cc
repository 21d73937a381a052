#include "planner/passes/passes.h"

#include <fmt/format.h>

#include <map>
#include <typeinfo>

#include "planner/plan/calc.h"
#include "planner/plan/graph_builder.h"

namespace millrace::planner {
namespace {

bool CallsCurrentWatermark(const Node& node) {
  Demand columns_only = Demand::Everything(node.width());
  columns_only.watermarks = false;
  return dynamic_cast<const Calc*>(&node) != nullptr && node.Needs(columns_only)[0].watermarks;
}

}  // namespace

Plan Optimize(Plan plan, const EvalContext& context, const Settings& settings) {
  plan = Simplify(plan, context);
  plan = Specialize(plan);
  // Before pruning, so that a table is read once, with the columns of all its readers.
  plan = ShareSubplans(plan);
  plan = StoreVaryingValues(plan, settings.Millis("table.exec.state.ttl"));
  // Each of these two makes work for the other.
  for (int round = 0; round < 2; ++round) plan = Simplify(PruneColumns(plan), context);
  return HandleChangeEvents(PushIntoScans(KeepEveryVersion(ShareSubplans(plan))), settings);
}

Plan Specialize(const Plan& plan) {
  return Transform(plan, [](const Node&, const NodePtr& node) {
    const NodePtr better = node->Specialize();
    return better ? better : node;
  });
}

Plan ShareSubplans(const Plan& plan) {
  std::map<std::string, NodePtr> known;
  return Transform(plan, [&](const Node& original, const NodePtr& node) {
    const std::optional<std::string> fingerprint = node->Fingerprint();
    if (!fingerprint) return node;
    std::string key = typeid(original).name();
    for (const NodePtr& input : node->inputs()) key += fmt::format(" {}", static_cast<const void*>(input.get()));
    return known.try_emplace(key + ":" + *fingerprint, node).first->second;
  });
}

void Lower(const Plan& plan, GraphBuilder& graph) {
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
}

}  // namespace millrace::planner
