#pragma once

#include "planner/plan/node.h"

namespace millrace::pb {
class GroupAggregateSpec;
}

namespace millrace::planner {

// Adds a MarkDistinct for each list of DISTINCT arguments, and returns the last. The spec's DISTINCT calls become
// ordinary ones that are filtered by their marks, and so can have a local phase.
OperatorId MarkDistinctValues(GraphBuilder& graph, OperatorId from, pb::GroupAggregateSpec& spec);

}  // namespace millrace::planner
