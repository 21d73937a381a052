#pragma once

#include "planner/plan/aggregate/aggregate_call.h"
#include "planner/plan/node.h"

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
  bool is_domain = false;  // It gives the outer values for a correlated subquery, so further groups do no harm.
  std::optional<WindowFiring> firing;  // Only with the bounds of a window among the keys.
  // The numbers of the grouping sets that have no key. Requires that the last key is the number of a row's set.
  std::vector<int32_t> empty_sets;
  // The conditions on the keys that have been pushed to the input. The group of an empty set needs no input row, so it
  // must pass them by itself.
  ExprList empty_sets_conditions;
};

// GROUP BY. Outputs the keys, and then a column for each call. With the bounds of a window among the keys, it emits
// each group once, when the window closes.
NodePtr MakeAggregate(NodePtr input, Aggregation aggregation);
// The same, but it takes the bounds of a window for ordinary keys.
NodePtr MakeGroupAggregate(NodePtr input, Aggregation aggregation);
// Null for a node that is no GROUP BY, or is one by windows.
const Aggregation* AggregationOf(const Node& node);

// Whether the calls can be computed in parts that are then merged, leaving aside DISTINCT.
bool MergesPartials(std::span<const AggregateCall> calls, const Node& input);

}  // namespace millrace::planner
