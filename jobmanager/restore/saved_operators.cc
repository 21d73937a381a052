#include "jobmanager/restore/saved_operators.h"

#include <algorithm>
#include <map>

#include "core/settings/query_settings.h"
#include "jobmanager/restore/upstream.h"
#include "proto/convert.h"
#include "proto/operators/aggregate.pb.h"
#include "proto/operators/basic.pb.h"
#include "proto/operators/lookup_join.pb.h"
#include "proto/operators/ordered.pb.h"
#include "proto/operators/table_io.pb.h"
#include "proto/operators/window.pb.h"

namespace millrace {
namespace {

// The output column of a consumer that is the same as a column of its input, but for a cast.
std::optional<uint32_t> ColumnAfter(const pb::Node& consumer, uint32_t column) {
  if (consumer.spec().Is<pb::SinkSpec>() || consumer.spec().Is<pb::NotNullSpec>() ||
      consumer.spec().Is<pb::MaterializeSpec>())
    return column;
  pb::CalcSpec calc;
  if (!consumer.spec().UnpackTo(&calc)) return std::nullopt;
  for (int place = 0; place < calc.projections_size(); ++place) {
    const Repeated<pb::Expr::Part>& parts = calc.projections(place).parts();
    const bool is_plain = parts.size() == 1 || (parts.size() == 2 && parts[1].function() == "CAST");
    if (is_plain && parts[0].has_column() && parts[0].column() == column) return place;
  }
  return std::nullopt;
}

bool IsUsersName(std::string_view name) { return name.find_first_of("$( ") == std::string_view::npos; }

// The planner names a result for its expression. The name that the user has given it comes only with a later node.
std::string UsersNameOf(const pb::JobGraph& graph, uint32_t index, uint32_t column) {
  const std::string& own = graph.nodes(static_cast<int>(index)).output(static_cast<int>(column)).name();
  if (IsUsersName(own)) return own;
  for (int later = static_cast<int>(index) + 1; later < graph.nodes_size(); ++later) {
    const pb::Node& node = graph.nodes(later);
    if (std::ranges::count(node.inputs(), index, &pb::Input::node) == 0) continue;
    const std::optional<uint32_t> place = ColumnAfter(node, column);
    if (!place) continue;
    if (std::string name = UsersNameOf(graph, later, *place); IsUsersName(name)) return name;
  }
  return own;
}

pb::SavedOperator::Layout LayoutOf(const pb::JobGraph& graph, uint32_t index) {
  const pb::Node& node = graph.nodes(static_cast<int>(index));
  pb::SavedOperator::Layout layout;
  *layout.mutable_spec() = node.spec();
  // A table's options may hold secrets.
  if (pb::LookupJoinSpec join; node.spec().UnpackTo(&join)) {
    join.clear_table();
    *layout.mutable_spec() = Packed(join);
  } else if (pb::SinkSpec sink; node.spec().UnpackTo(&sink)) {
    sink.mutable_table()->clear_options();
    sink.mutable_table()->clear_from_jars();
    *layout.mutable_spec() = Packed(sink);
  }
  for (const pb::Input& input : node.inputs()) {
    if (std::cmp_equal(input.port(), layout.inputs_size()))
      *layout.add_inputs()->mutable_columns() = graph.nodes(static_cast<int>(input.node())).output();
  }
  *layout.mutable_output() = node.output();
  for (uint32_t column = 0; pb::Field& field : *layout.mutable_output())
    field.set_name(UsersNameOf(graph, index, column++));
  *layout.mutable_tables() = node.state().tables();
  return layout;
}

}  // namespace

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
    if (!node.state().tables().empty()) *saved.mutable_layout() = LayoutOf(graph, index);
    *saved.mutable_state() = node.state();
    saved.mutable_state()->clear_tables();  // Each snapshot describes the tables as it holds them.
  }
}

}  // namespace millrace
