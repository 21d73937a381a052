#pragma once

#include "connectors/table.h"
#include "planner/plan/node.h"

namespace millrace::planner {

// Reads a table: the columns of `scan`, and then its metadata. `watermark` is over those, and may be absent.
NodePtr MakeScan(TableScan scan, SourceTraits traits, ExprPtr watermark, SourceSpan where);

}  // namespace millrace::planner
