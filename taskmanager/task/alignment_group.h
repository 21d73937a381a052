#pragma once

#include <span>

#include "connectors/alignment_options.h"
#include "taskmanager/task/input_watermarks.h"

namespace millrace {

// Sources whose subtasks keep in step by event time. Two sources are in one group if an operator that keeps state until
// the watermark passes reads both, or if their tables name the same group.
struct AlignmentGroup {
  uint32_t id = 0;  // The first of its source nodes.
  uint32_t subtasks = 0;
  connectors::AlignmentOptions options;  // Of the source that has asked.
};

// Requires a source node with a watermark.
AlignmentGroup AlignmentGroupOf(const pb::JobGraph& graph, std::span<const TimeOrigin> origins, uint32_t source);

}  // namespace millrace
