#pragma once

#include "planner/plan/aggregate_call.h"
#include "planner/plan/node.h"

namespace millrace::planner {

struct Aggregation {
  ColumnList keys;
  std::vector<AggregateCall> calls;
  bool batch = false;
  int64_t ttl_millis = 0;
  Origin origin;
};

// GROUP BY. Outputs the keys, and then a column for each call.
NodePtr MakeAggregate(NodePtr input, Aggregation aggregation);

}  // namespace millrace::planner
