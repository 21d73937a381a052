#pragma once

#include "connectors/table.h"
#include "planner/plan/basic/calc.h"

namespace millrace::planner {

struct LookupJoin {
  TableScan scan;
  std::vector<Projection> values;  // The right side's columns, over those of the scan.
  std::vector<Field> key_columns;  // Physical columns, each with the type of its value in `keys`.
  ExprList keys;                   // Over the left side.
  ExprPtr condition;               // Over the left side and then the right. May be absent.
  bool pads = false;
  int64_t ttl_millis = 0;
  uint32_t retries = 0;  // Of a key that finds no row.
  int64_t retry_delay_millis = 0;
};

// Outputs the left columns, which keep their time attributes, and then the right ones.
NodePtr MakeLookupJoin(NodePtr left, LookupJoin join);

}  // namespace millrace::planner
