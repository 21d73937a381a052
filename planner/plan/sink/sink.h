#pragma once

#include "connectors/table.h"
#include "planner/plan/node.h"

namespace millrace::planner {

// Writes to a table. The input has the table's physical columns and then the metadata, already cast.
NodePtr MakeSink(NodePtr input, TableWrite write, SinkTraits traits, const Settings& settings);

// Returns the rows of a SELECT, under the names and types of `fields`.
NodePtr MakeCollect(NodePtr input, std::vector<Field> fields);

// Whether the node writes a table.
bool IsSink(const Node& node);

// What must be done to a sink's input before the table can take it. It refers to the sink.
struct SinkNeeds {
  const TableDefinition& table;
  const SinkTraits& traits;
  bool materializes = false;  // The changes are not in order by the table's key.
  bool updates_key = false;   // They are, but an update can change a part of that key.
};
// Requires IsSink.
SinkNeeds NeedsOfSink(const Node& sink);

// For a sink whose key an update can change: that key, by which it deletes the old row. Otherwise empty.
ColumnList KeyToDeleteBy(const Node& node);

}  // namespace millrace::planner
