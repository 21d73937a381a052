#pragma once

#include "planner/plan/join/join.h"
#include "planner/plan/join/join_condition.h"
#include "planner/plan/join/join_timing.h"

namespace millrace::planner {

// What a node from MakeJoin was given, and what follows from its conditions. It refers to the node.
struct JoinParts {
  const ExprList& conditions;
  const JoinOptions& options;
  const std::optional<JoinTiming>& timing;
  const JoinKeys& keys;  // Of the conditions that are not the timing's bounds.
};

std::optional<JoinParts> PartsOfJoin(const Node& node);

// Chooses an interval or a window join if the conditions bound the rows in time, and otherwise a regular one.
OperatorId AddJoinOperator(const Node& node, const JoinParts& join, GraphBuilder& graph,
                           std::span<const OperatorId> inputs);

}  // namespace millrace::planner
