#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "taskmanager/task/watermark_merger.h"

namespace millrace {

namespace pb {
class JobGraph;
}

// Where a node's watermark and idleness come from.
struct TimeOrigin {
  std::set<uint32_t> sources;
  bool hears_all = false;  // Each subtask of the node hears from every subtask of those sources.
};

// The origin of each node's time, in the order of the graph.
std::vector<TimeOrigin> TimeOriginsOf(const pb::JobGraph& graph);

// Merges the watermarks of an operator's channels.
//
// The merged watermark is the least of the channels', leaving out those that are idle. There is one exception. Say that
// subtasks A and B of a window both read the same sources, which were idle and now wake. A hears of it first and sends
// a later watermark, while B's channel still says "idle". If B were left out, the rows that B is about to emit would
// be late. So channels that are fed by the same sources count as idle only when all of them are.
class InputWatermarks {
 public:
  // Adds the channels that come from one node, numbered on from those before. `is_from_all` says that there is one
  // from each of its subtasks.
  void AddChannels(size_t count, const TimeOrigin& producer, bool is_from_all);

  // Also ends the channel's idleness.
  void Advance(size_t channel, Watermark watermark);
  void SetIdle(size_t channel);

  bool IsIdle() const { return of_groups_.IsIdle(); }
  Watermark Merged() const { return of_groups_.Merged(); }

 private:
  struct Group {
    std::optional<std::set<uint32_t>> sources;  // Absent if it hears only some of their subtasks.
    std::vector<WatermarkMerger> relays;        // A relay is a set of channels that covers all the sources' subtasks.
  };
  struct ChannelRoute {
    size_t group;
    size_t relay;
    size_t input;
  };

  size_t GroupOf(const TimeOrigin& producer, bool is_from_all);
  void MergeGroup(size_t group);

  std::vector<ChannelRoute> places_;
  std::vector<Group> groups_;
  WatermarkMerger of_groups_;
};

}  // namespace millrace
