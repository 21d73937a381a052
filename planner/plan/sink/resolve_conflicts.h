#pragma once

#include "planner/plan/node.h"

namespace millrace::planner {

struct ConflictRule {
  std::string table;
  ColumnList keys;      // The table's primary key.
  ColumnList identity;  // A unique key of the input, by which an updated row is known again. May be empty.
  bool fails = false;
  int64_t ttl_millis = 0;
};

// ON CONFLICT DO NOTHING, or with `fails` DO ERROR. Passes on, for each key, the row that has been there longest.
NodePtr MakeResolveConflicts(NodePtr input, ConflictRule rule);

}  // namespace millrace::planner
