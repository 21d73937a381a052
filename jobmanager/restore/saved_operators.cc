#include "jobmanager/restore/saved_operators.h"

#include <map>

#include "core/settings/query_settings.h"
#include "jobmanager/restore/upstream.h"
#include "proto/operators/basic.pb.h"

namespace millrace {

std::vector<SavedOperator> ReadSavedOperators(const pb::Manifest& manifest) {
  std::vector<SavedOperator> operators;
  std::map<std::string, size_t> positions;
  for (const pb::SavedOperator& described : manifest.operators()) {
    positions[described.node_id()] = operators.size();
    operators.push_back({.id = described.node_id(),
                         .label = described.label(),
                         .state = described.state(),
                         .stateful_inputs = {described.stateful_inputs().begin(), described.stateful_inputs().end()}});
  }
  for (const pb::NodeSnapshot& snapshot : manifest.nodes()) {
    const auto [position, is_new] = positions.emplace(snapshot.node_id(), operators.size());
    if (is_new) {
      const std::string& label = snapshot.version_1_label();
      operators.push_back(
          {.id = snapshot.node_id(), .label = label.empty() ? "operator " + snapshot.node_id() : label});
    }
    SavedOperator& each = operators[position->second];
    each.has_rows |= !snapshot.keyed().files().empty();
    each.has_unkeyed |= !snapshot.unkeyed().empty();
    if (each.tables.empty()) each.tables = snapshot.keyed().tables();
  }
  return operators;
}

void DescribeOperators(const pb::JobGraph& graph, pb::Manifest& manifest) {
  manifest.clear_operators();
  manifest.set_time_zone(graph.settings().at(setting::kLocalTimeZone.key));
  const std::vector<std::vector<int>> stateful_inputs = FindStatefulInputs(graph);
  for (int index = 0; index < graph.nodes_size(); ++index) {
    const pb::Node& node = graph.nodes(index);
    pb::SavedOperator& saved = *manifest.add_operators();
    saved.set_node_id(node.id());
    const bool may_store = node.inputs().empty() || !node.state().tables().empty() || !node.state().table().empty() ||
                           node.spec().Is<pb::LimitSpec>();
    if (may_store) saved.set_label(node.label());
    for (const int input : stateful_inputs[index]) saved.add_stateful_inputs(graph.nodes(input).id());
    *saved.mutable_state() = node.state();
    saved.mutable_state()->clear_tables();  // Each snapshot describes the tables as it holds them.
  }
}

}  // namespace millrace
