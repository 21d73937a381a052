#include "core/data/batch_checks.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/check.h"

namespace millrace {
namespace {

// Returns where the last value ends.
size_t CheckOffsets(const Column& column) {
  const std::span offsets(column.offsets(), column.size() + 1);
  CHECK(std::ranges::is_sorted(offsets), "a value ends before it begins");
  for (size_t row = 0; row < column.size(); ++row) {
    CHECK(!column.IsNull(row) || offsets[row] == offsets[row + 1], "a NULL is not empty");
  }
  return offsets.back();
}

void CheckColumn(const Column& column, const Type& type, size_t rows) {
  CHECK(column.size() == rows, fmt::format("a column has {} rows in place of {}", column.size(), rows));
  CHECK(column.layout() == type.layout(),
        fmt::format("a column of {} stands for one of {}", column.type().ToString(), type.ToString()));
  if (column.layout() == Layout::kBytes) {
    CHECK(CheckOffsets(column) <= column.data().size(), "a value ends beyond its column's bytes");
    return;
  }
  if (column.layout() != Layout::kList && column.layout() != Layout::kStruct) return;
  const size_t child_rows = column.layout() == Layout::kList ? CheckOffsets(column) : rows;
  CHECK(column.child_count() == type.children().size(), "a nested column has other children than its type");
  for (size_t i = 0; i < column.child_count(); ++i) {
    const Column& child = column.child(i);
    CheckColumn(child, type.children()[i].type, child_rows);
    for (size_t row = 0; column.layout() == Layout::kStruct && row < rows; ++row) {
      CHECK(!column.IsNull(row) || child.IsNull(row), "a ROW that is NULL has a field that is not");
    }
  }
}

}  // namespace

void CheckBatch(const ChangeBatch& batch, std::span<const Type> types) {
  CHECK(batch.kinds.empty() || batch.kinds.size() == batch.rows, "a batch has kinds for some of its rows only");
  CHECK(batch.columns.size() == types.size(),
        fmt::format("a batch has {} columns in place of {}", batch.columns.size(), types.size()));
  for (size_t i = 0; i < types.size(); ++i) {
    CHECK(batch.columns[i] != nullptr, "a batch lacks a column");
    CheckColumn(*batch.columns[i], types[i], batch.rows);
  }
}

}  // namespace millrace
