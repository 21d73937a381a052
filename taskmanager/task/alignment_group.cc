#include "taskmanager/task/alignment_group.h"

#include <algorithm>
#include <map>

#include "proto/job_graph.pb.h"
#include "proto/operators/ordered.pb.h"
#include "proto/operators/table_io.pb.h"
#include "proto/operators/window.pb.h"

namespace millrace {
namespace {

template <typename Spec>
bool SortsByEventTime(const pb::Node& node) {
  Spec spec;
  return node.spec().UnpackTo(&spec) && spec.order().clock() == pb::RowOrder::EVENT_TIME;
}

bool KeepsStateUntilWatermark(const pb::Node& node) {
  if (pb::IntervalJoinSpec join; node.spec().UnpackTo(&join)) return join.left().has_time();
  if (pb::TopNSpec top; node.spec().UnpackTo(&top)) return top.emit() == pb::TopNSpec::AT_WINDOW_END;
  return node.spec().Is<pb::WindowAggregateSpec>() || node.spec().Is<pb::TemporalJoinSpec>() ||
         SortsByEventTime<pb::TimeSortSpec>(node) || SortsByEventTime<pb::OverSpec>(node) ||
         SortsByEventTime<pb::MatchSpec>(node);
}

// The options of each source node that has a watermark.
std::map<uint32_t, connectors::AlignmentOptions> AlignmentOptionsOf(const pb::JobGraph& graph) {
  std::map<uint32_t, connectors::AlignmentOptions> sources;
  for (int node = 0; node < graph.nodes_size(); ++node) {
    pb::SourceSpec spec;
    if (!graph.nodes(node).spec().UnpackTo(&spec) || !spec.has_watermark()) continue;
    const OptionMap values(spec.table().options().begin(), spec.table().options().end());
    connectors::Options options(values, connectors::Role::kSource);
    sources[node] = connectors::AlignmentOptions::Read(options);
  }
  return sources;
}

}  // namespace

AlignmentGroup AlignmentGroupOf(const pb::JobGraph& graph, std::span<const TimeOrigin> origins, uint32_t source) {
  const std::map<uint32_t, connectors::AlignmentOptions> sources = AlignmentOptionsOf(graph);
  // Each tie is a set of sources that must be in one group.
  std::vector<std::set<uint32_t>> ties;
  for (int node = 0; node < graph.nodes_size(); ++node) {
    if (origins[node].sources.size() < 2 || !KeepsStateUntilWatermark(graph.nodes(node))) continue;
    ties.push_back(origins[node].sources);
    std::erase_if(ties.back(), [&](uint32_t each) { return !sources.contains(each); });
  }
  std::map<std::string, std::set<uint32_t>> named;
  for (const auto& [node, options] : sources) {
    if (options.group) named[*options.group].insert(node);
  }
  for (const auto& [name, nodes] : named) ties.push_back(nodes);

  std::set<uint32_t> members{source};
  const auto is_member = [&](uint32_t node) { return members.contains(node); };
  for (size_t known = 0; known < members.size();) {
    known = members.size();
    for (const std::set<uint32_t>& tie : ties) {
      if (std::ranges::any_of(tie, is_member)) members.insert(tie.begin(), tie.end());
    }
  }

  AlignmentGroup group{.id = *members.begin(), .options = sources.at(source)};
  for (const uint32_t member : members) {
    group.subtasks += graph.stages(static_cast<int>(graph.nodes(static_cast<int>(member)).stage())).parallelism();
  }
  return group;
}

}  // namespace millrace
