#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/data/change_batch.h"
#include "core/data/row_encoding.h"
#include "state/schema/table_spec.h"
#include "taskmanager/operators/operator.h"

// For operators that keep whole rows in the value encoding.
namespace millrace {

std::vector<ColumnPtr> DecodeValues(const EncodedRows& rows, std::span<const Type> types);

// A row that an earlier query stored, with today's columns. A new one is NULL.
std::string MigrateRow(const ColumnMap& map, std::string_view row);
// For a table whose values are empty, or are so many bytes and then a row.
Migration MigrateValues(size_t head_bytes = 0);

// Gathers encoded rows, and emits them in batches of a bounded size.
class RowEmitter {
 public:
  RowEmitter(std::span<const Type> types, Output& out) : types_(types), out_(out) {}

  void Add(RowKind kind, std::string_view row);
  // Must follow the last Add.
  void Finish();

 private:
  std::span<const Type> types_;
  Output& out_;
  EncodedRows rows_;
  std::vector<RowKind> kinds_;
  size_t bytes_ = 0;
};

}  // namespace millrace
