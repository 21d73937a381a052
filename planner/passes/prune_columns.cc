#include <map>

#include "planner/passes/passes.h"
#include "planner/plan/basic/calc.h"

namespace millrace::planner {
namespace {

// Drops what only other consumers read, so that it is neither shuffled nor stored.
Rewired Trim(const Rewired& input, const Demand& needs) {
  return {SelectColumns(input.node, input.Map(needs.UsedColumns())), needs.Positions()};
}

}  // namespace

Plan PruneColumns(const Plan& plan, const PassContext&) {
  const std::vector<NodePtr> order = TopologicalOrder(plan);
  std::map<const Node*, Demand> demands;
  std::map<const Node*, std::vector<Demand>> needs;
  for (auto it = order.rbegin(); it != order.rend(); ++it) {
    const Node* node = it->get();
    needs[node] = node->Needs(demands[node]);
    for (size_t i = 0; i < node->inputs().size(); ++i) demands[node->input(i).get()].Add(needs[node][i]);
  }

  std::map<const Node*, Rewired> pruned;
  for (const NodePtr& node : order) {
    const bool projects = dynamic_cast<const Calc*>(node.get()) != nullptr;
    std::vector<Rewired> inputs;
    for (size_t i = 0; i < node->inputs().size(); ++i) {
      const Rewired& input = pruned.at(node->input(i).get());
      inputs.push_back(projects ? input : Trim(input, needs[node.get()][i]));
    }
    pruned[node.get()] = node->Rebuild(inputs, demands[node.get()]);
  }

  Plan result;
  for (const NodePtr& sink : plan) result.push_back(pruned.at(sink.get()).node);
  return result;
}

}  // namespace millrace::planner
