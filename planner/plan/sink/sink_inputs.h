#pragma once

#include "planner/plan/node.h"

namespace millrace::pb {
class NotNullSpec;
}

// The nodes that stand before a sink. `columns` are the sink's.
namespace millrace::planner {

// Takes changes that are in order by a part of `key`. An update that changes the rest of it becomes a delete and an
// insert. Stores nothing.
NodePtr MakeUpserts(NodePtr input, std::vector<PlanColumn> columns, ColumnList key);

// Fails on, or drops, the rows that break the table's constraints.
NodePtr MakeNotNull(NodePtr input, std::vector<PlanColumn> columns, const pb::NotNullSpec& spec);

struct Materialization {
  ColumnList key;
  bool emits_retractions = false;
  int64_t ttl_millis = 0;
  std::optional<uint32_t> parallelism;  // Without one, that of the input.
};

// Flink's upsert materializer. Stores the live rows of each key and emits the newest, so that the key is an upsert key.
NodePtr MakeMaterialize(NodePtr input, std::vector<PlanColumn> columns, Materialization materialization);

}  // namespace millrace::planner
