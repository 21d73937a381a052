#pragma once

#include <deque>

#include "proto/window_lanes.h"
#include "taskmanager/operators/window/partial_groups.h"

namespace millrace {

// The groups that a window aggregate holds in memory for one LaneShape.
struct Lane {
  Lane(LaneShape lane_shape, const Repeated<pb::AggregateCall>& merged_calls, bool input_retracts,
       const OperatorContext& context);

  uint32_t shard_count() const { return shape.sharded_by.empty() ? 1 : 64; }

  const LaneShape shape;
  std::vector<Type> types;  // The columns' types.
  PartialGroups buffer;     // What has come and is not stored yet.
  PartialGroups closed;     // What is to be emitted.
  PartialGroups compacted;  // What is being stored anew.
};

// Whether its result, rounding aside, does not depend on the order of its rows.
bool IgnoresOrder(const pb::AggregateCall& call);

std::deque<Lane> MakeLanes(const pb::WindowAggregateSpec& spec, const OperatorContext& context);

}  // namespace millrace
