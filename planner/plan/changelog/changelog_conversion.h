#pragma once

#include "core/data/change_batch.h"
#include "planner/plan/node.h"

namespace millrace::planner {

// The text that stands for a kind of change.
struct ChangeCode {
  RowKind kind = RowKind::kInsert;
  std::string code;
};

// Turns each change into an insert, of a new first column with its code and then the input's columns. A change whose
// kind has no code is dropped.
NodePtr MakeToChangelog(NodePtr input, std::string code_name, std::vector<ChangeCode> codes);

// Turns inserts into the changes that `code_column` names, and leaves that column out.
NodePtr MakeFromChangelog(NodePtr input, uint32_t code_column, std::vector<ChangeCode> codes, Origin origin);

}  // namespace millrace::planner
