#include "planner/state/growth.h"

#include <algorithm>

#include "proto/job_graph.pb.h"
#include "proto/operators/aggregate.pb.h"
#include "proto/operators/table_io.pb.h"

namespace millrace::planner {
namespace {

// An operator with timers drops its rows when those fire.
bool HasTimers(const pb::StateDescription& state) {
  return std::ranges::any_of(state.tables(), [](const pb::TableDescription& table) {
    return table.role() == pb::TABLE_TIMERS || table.role() == pb::TABLE_RIGHT_TIMERS;
  });
}

// Whether an accumulator of the node holds all the values that it has been given.
bool CollectsValues(const pb::Node& node) {
  pb::GroupAggregateSpec spec;
  return node.spec().UnpackTo(&spec) && std::ranges::any_of(spec.calls(), [](const pb::AggregateCall& call) {
           return call.function() == "COLLECT" || call.function().ends_with("AGG");
         });
}

bool Grows(const pb::TableDescription& table, const pb::Node& node) {
  const bool has_keys = !node.state().keys().empty();
  switch (table.role()) {
    case pb::TABLE_WAITING_ROWS:  // The watermark lets them go.
    case pb::TABLE_PATTERN_RUNS:  // A run ends when it matches or fails.
      return false;
    case pb::TABLE_GROUPS:
      return has_keys || CollectsValues(node);
    case pb::TABLE_LEADERS:
      return has_keys;
    default:
      return true;
  }
}

}  // namespace

bool StateGrowsForEver(const pb::Node& node) {
  if (node.spec().Is<pb::SinkSpec>()) return false;  // Its index has the keys of its table, whatever the TTL.
  return !HasTimers(node.state()) && std::ranges::any_of(node.state().tables(), [&](const pb::TableDescription& table) {
    return table.ttl_millis() == 0 && Grows(table, node);
  });
}

}  // namespace millrace::planner
