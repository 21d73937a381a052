#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/change_batch.h"
#include "core/row_encoding.h"
#include "taskmanager/operators/operator.h"

// For operators that keep whole rows in the value encoding.
namespace millrace {

std::vector<ColumnPtr> DecodeValues(const EncodedRows& rows, std::span<const Type> types);

// For TableSpec::columns. It leaves out what does not change the encoding, such as NOT NULL.
std::vector<std::string> DescribeColumns(std::span<const Type> types);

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
