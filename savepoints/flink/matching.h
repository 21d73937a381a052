#pragma once

#include <string>
#include <vector>

#include "proto/checkpoint.pb.h"
#include "savepoints/flink/transfers.h"

namespace millrace::savepoints {

// What one of our nodes that has state starts from.
struct NodeMatch {
  const pb::SavedOperator* ours = nullptr;
  const FlinkNode* theirs = nullptr;  // Null if the node needs none of Flink's state.
  std::string unkeyed;                // Such as a source's position.
  Transfer transfer;
};

// Goes through our graph from the sources on, and finds for each node the one of Flink's plan that takes its rows from
// the same places, reaches the same sinks, and has the same keys. `manifest` describes the graph. Throws, with all of
// them, if any node of either plan has state that is not matched for certain.
std::vector<NodeMatch> MatchPlans(const pb::JobGraph& graph, const pb::Manifest& manifest,
                                  const FlinkSavepoint& savepoint, const std::vector<FlinkNode>& flink_nodes);

}  // namespace millrace::savepoints
