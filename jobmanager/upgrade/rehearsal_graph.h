#pragma once

#include <string>

#include "proto/job_graph.pb.h"

namespace millrace {

// The job that builds the state of `graph` and writes nothing. It has the same nodes under the same ids, and before
// each sink some more:
//   an append sink    query ─▶ a filter that passes nothing ─▶ sink
//   an upsert sink    query ─▶ differences ─▶ sink
//                     a scan of the sink's table ─┘
// Throws kUnsupported if a replay could not give what the job would have given.
pb::JobGraph MakeRehearsalGraph(const pb::JobGraph& graph);

// Whether the node of a rehearsal is the scan of a sink's table.
bool IsScanOfSink(const pb::Node& node);

// Whether the node of a rehearsal keeps rows from an append sink.
bool IsFilterOfSink(const pb::Node& node);

// For a source that the old job does not have. Throws if it feeds an append sink, which would either miss its earlier
// rows, or be sent again the results that its watermark has held back.
void RequireOnlyUpsertSinks(const pb::JobGraph& rehearsal, const pb::Node& source);

// Throws if `other` writes to a table whose surplus rows the rebuild of `graph` would delete.
void RequireOwnUpsertSinks(const pb::JobGraph& graph, const pb::JobGraph& other, const std::string& other_id);

}  // namespace millrace
