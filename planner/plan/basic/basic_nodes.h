#pragma once

#include "core/data/row_encoding.h"
#include "planner/plan/node.h"

namespace millrace::planner {

// Constant rows. Each value is a literal of its column's type.
NodePtr MakeValues(std::vector<PlanColumn> columns, std::vector<ExprList> rows);

// UNION ALL of inputs whose columns have the same types, but for nullability.
NodePtr MakeUnion(std::vector<NodePtr> inputs);

// Turns upserts by `keys` into changes with whole rows.
NodePtr MakeNormalize(NodePtr input, ColumnList keys, int64_t ttl_millis);

// Repeats each row for each element of a collection, or as often as a BIGINT says. Adds the columns that
// pb::UnnestSpec describes. With `pads`, a row with no element comes out once, with NULLs.
NodePtr MakeUnnest(NodePtr input, uint32_t column, bool pads);

struct SortKey {
  uint32_t column = 0;
  SortOrder order;
};

struct RowRange {
  uint64_t offset = 0;
  std::optional<uint64_t> limit;
};

// Each of these takes only inserts. A range of the rows, once all have come and are sorted.
NodePtr MakeSort(NodePtr input, std::vector<SortKey> keys, RowRange range);
// The rows in the order of an ascending time attribute, which is the first key.
NodePtr MakeTimeSort(NodePtr input, std::vector<SortKey> keys);
// A range of the rows as they come.
NodePtr MakeLimit(NodePtr input, RowRange range);
// If the node is such a limit: after how many rows it passes on no more.
std::optional<uint64_t> RowsReadByLimit(const Node& node);

}  // namespace millrace::planner
