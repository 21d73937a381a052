#include "planner/state/describe_graph.h"

#include <fmt/format.h>

#include <map>

#include "core/error.h"
#include "planner/state/describers.h"

namespace millrace::planner {
namespace {

template <typename Spec>
bool TryDescribe(const pb::Node& node, StateBuilder& state) {
  Spec spec;
  if (!node.spec().UnpackTo(&spec)) return false;
  Describe(spec, state);
  return true;
}

template <typename... Specs>
bool DescribeOneOf(const pb::Node& node, StateBuilder& state) {
  return (TryDescribe<Specs>(node, state) || ...);
}

void DescribeNode(const pb::Node& node, StateBuilder& state) {
  const bool is_known =
      DescribeOneOf<pb::AssignWindowsSpec, pb::CalcSpec, pb::CollectSpec, pb::GroupAggregateSpec, pb::IntervalJoinSpec,
                    pb::JoinSpec, pb::LimitSpec, pb::LookupJoinSpec, pb::MarkDistinctSpec, pb::MatchSpec,
                    pb::MaterializeSpec, pb::NormalizeSpec, pb::NotNullSpec, pb::OverSpec, pb::SinkSpec, pb::SortSpec,
                    pb::SourceSpec, pb::TemporalJoinSpec, pb::TimeSortSpec, pb::TopNSpec, pb::UnionSpec, pb::UnnestSpec,
                    pb::ValuesSpec, pb::WindowAggregateSpec, pb::ArrivalTimesSpec, pb::FromChangelogSpec,
                    pb::ResolveConflictsSpec, pb::ToChangelogSpec>(node, state);
  if (!is_known) throw Error(Fault::kInternal, "nothing describes the state of " + node.spec().type_url());
}

void Unite(StreamLineage& all, const StreamLineage& branch) {
  for (size_t i = 0; i < all.columns.size(); ++i) {
    pb::StateColumn& column = all.columns[i];
    column.set_lineage(Digest(Digest::kUnion).Add(column.lineage()).Add(branch.columns[i].lineage()).Finish());
  }
  all.rows = {Digest(Digest::kUnion).Add(DigestOfSet(all.rows)).Add(DigestOfSet(branch.rows)).Finish()};
  all.filters.insert(branch.filters.begin(), branch.filters.end());
  all.sources.insert(branch.sources.begin(), branch.sources.end());
}

std::vector<StreamLineage> PortsOf(const pb::Node& node, const std::vector<StreamLineage>& outputs) {
  std::vector<StreamLineage> ports;
  for (const pb::Input& input : node.inputs()) {
    if (input.port() < ports.size()) {
      Unite(ports[input.port()], outputs[input.node()]);
    } else {
      ports.push_back(outputs[input.node()]);
    }
  }
  return ports;
}

void TraceSinks(pb::JobGraph& graph) {
  std::vector<std::set<std::string>> sinks(graph.nodes_size());
  for (int index = graph.nodes_size(); index-- > 0;) {
    pb::Node& node = *graph.mutable_nodes(index);
    if (node.spec().Is<pb::SinkSpec>()) sinks[index].insert(node.state().table());
    node.mutable_state()->mutable_sinks()->Assign(sinks[index].begin(), sinks[index].end());
    for (const pb::Input& input : node.inputs()) sinks[input.node()].insert(sinks[index].begin(), sinks[index].end());
  }
}

}  // namespace

void DescribeState(pb::JobGraph& graph, std::string_view time_zone) {
  std::vector<StreamLineage> outputs;
  for (pb::Node& node : *graph.mutable_nodes()) {
    StateBuilder state(node, PortsOf(node, outputs), time_zone);
    DescribeNode(node, state);
    outputs.push_back(state.TakeOutput());
    *node.mutable_state() = state.TakeDescription();
  }
  TraceSinks(graph);
}

// An id leaves out whatever depends on the parallelism, such as the names of columns after a local aggregate.
void AssignOperatorIds(pb::JobGraph& graph) {
  std::map<Lineage, uint64_t> twins;
  for (pb::Node& node : *graph.mutable_nodes()) {
    const pb::StateDescription& state = node.state();
    Digest digest(Digest::kOperator);
    digest.Add(state.parameters().type_url()).Add(state.parameters().value()).Add(state.table()).Add(state.filters());
    for (const std::string& table : state.sources()) digest.Add(table);
    for (const std::string& table : state.sinks()) digest.Add(table);
    for (const pb::StateColumn& key : state.keys()) digest.Add(key.lineage());
    const uint64_t earlier_twins = twins[digest.Finish()]++;
    node.set_id(fmt::format("{:016x}", digest.Add(earlier_twins).Finish()));
  }
}

}  // namespace millrace::planner
