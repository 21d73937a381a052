#pragma once

#include "connectors/table.h"
#include "planner/plan/node.h"

namespace millrace::planner {

// Both are over the columns of a scan, and are absent for a table with no watermark.
struct EventTime {
  ExprPtr watermark;
  ExprPtr row_time;
};

// Reads a table: the columns of `scan`, and then its metadata.
NodePtr MakeScan(TableScan scan, SourceTraits traits, EventTime time, SourceSpan where);

struct ScanParts {
  TableScan scan;
  SourceTraits traits;
  EventTime time;
  SourceSpan where;
};
// What MakeScan was given, if the node is a scan.
std::optional<ScanParts> PartsOfScan(const Node& node);

// Whether a table that the node's rows come from has a topic for late rows.
bool KeepsLateRows(const Node& node);

// What the node reads, if it is the scan of a table that can be looked up. Else null.
const TableScan* ScanThatLooksUp(const Node& node);

}  // namespace millrace::planner
