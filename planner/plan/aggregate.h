#pragma once

#include "core/settings/settings.h"
#include "planner/plan/aggregate_call.h"
#include "planner/plan/node.h"

namespace millrace::pb {
class GroupAggregateSpec;
}

namespace millrace::planner {

// Early and late firing. pb::WindowFiring explains the members.
struct WindowFiring {
  std::optional<int64_t> early_millis;
  int64_t late_millis = 0;
  int64_t lateness_millis = 0;
};

struct Aggregation {
  ColumnList keys;
  std::vector<AggregateCall> calls;
  bool batch = false;
  int64_t ttl_millis = 0;
  Origin origin;
  std::optional<WindowFiring> firing;  // Only with the bounds of a window among the keys.
};

// GROUP BY. Outputs the keys, and then a column for each call. With the bounds of a window among the keys, it emits
// each group once, when the window closes.
NodePtr MakeAggregate(NodePtr input, Aggregation aggregation);

// Whether the calls can be computed in part before a shuffle, and the operator that does it.
bool HasLocalPhase(std::span<const AggregateCall> calls, bool input_retracts, const Settings& settings);
OperatorId AddLocalPhase(GraphBuilder& graph, OperatorId from, std::string detail, pb::GroupAggregateSpec spec);

}  // namespace millrace::planner
