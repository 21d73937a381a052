#pragma once

#include <optional>
#include <string>
#include <vector>

#include "proto/checkpoint.pb.h"
#include "proto/job_graph.pb.h"
#include "state/schema/table_comparison.h"

// The operators of the job that wrote a checkpoint.
namespace millrace {

// What the subtasks of one saved operator have in common.
struct SavedOperator {
  std::string id;
  std::string label;
  std::optional<pb::StateDescription> state;  // None in format version 1.
  std::vector<std::string> stateful_inputs;
  TableDescriptions tables;
  bool has_rows = false;
  bool has_unkeyed = false;
};

std::vector<SavedOperator> ReadSavedOperators(const pb::Manifest& manifest);

// Says in a manifest what the state of this graph's nodes means, for the job that is restored from it.
void DescribeOperators(const pb::JobGraph& graph, pb::Manifest& manifest);

// For each node of a graph, the saved operator whose state it takes over, or null.
using OperatorMatches = std::vector<const SavedOperator*>;

}  // namespace millrace
