#pragma once

#include <deque>

#include "proto/operators/window.pb.h"
#include "taskmanager/operators/window/partial_groups.h"

namespace millrace {

// One of the ways in which a window aggregate sums up its rows. The first lane has the partial results of the calls
// that can be merged. Each further one counts the values of some columns, for calls that are computed only when a
// window closes: those with DISTINCT on one list of arguments, or all that cannot merge or retract.
struct Lane {
  struct Shape {
    std::vector<uint32_t> columns;  // Of the input: the keys, any start, and then the values.
    // Of the input. Equal values of these are in one shard, and shards are merged one at a time.
    std::vector<uint32_t> sharded_by;
    Repeated<pb::AggregateCall> calls;  // But in the first lane, their arguments are positions in `columns`.
    std::vector<size_t> places;         // Of each call among the operator's.
    bool keeps_each_row = false;        // The order of rows matters, so equal ones are not counted together.
  };

  Lane(Shape lane_shape, const Repeated<pb::AggregateCall>& merged_calls, bool input_retracts,
       const OperatorContext& context);

  uint32_t shard_count() const { return shape.sharded_by.empty() ? 1 : 64; }

  const Shape shape;
  std::vector<Type> types;  // Of the columns.
  PartialGroups buffer;     // What has come and is not stored yet.
  PartialGroups closed;     // What is to be emitted.
  PartialGroups compacted;  // What is being stored anew.
};

std::deque<Lane> MakeLanes(const pb::WindowAggregateSpec& spec, const OperatorContext& context);

}  // namespace millrace
