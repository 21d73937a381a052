#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "core/data/column.h"

namespace millrace {

// The numbers are stored, and travel between processes.
enum class RowKind : uint8_t { kInsert = 0, kUpdateBefore = 1, kUpdateAfter = 2, kDelete = 3 };

inline bool IsRetraction(RowKind kind) { return kind == RowKind::kUpdateBefore || kind == RowKind::kDelete; }
// "+I", "-U", "+U" or "-D".
std::string_view ShortName(RowKind kind);

// The size that producers of batches aim for. Consumers accept any size.
inline constexpr size_t kBatchRows = 4096;

// Changes to a table, in order. A copy shares the columns. There may be rows and no columns.
struct ChangeBatch {
  std::vector<ColumnPtr> columns;
  size_t rows = 0;
  std::vector<RowKind> kinds;  // One for each row, or none if every row is an insert.

  RowKind kind(size_t row) const { return kinds.empty() ? RowKind::kInsert : kinds[row]; }
  size_t ByteSize() const;

  ChangeBatch Gather(RowList selected) const;
  ChangeBatch Slice(size_t begin, size_t end) const;
  std::vector<ColumnPtr> Select(std::span<const uint32_t> column_indexes) const;
};

// Shares the columns as a batch, and leaves empty ones of the same types in their place.
ChangeBatch TakeBatch(std::vector<Column>& columns, size_t rows, std::vector<RowKind> kinds = {});

// Requires at least one batch.
ChangeBatch Concatenate(std::span<const ChangeBatch> batches);

// For the wire between processes of one version. This is not a stored format.
void SerializeBatch(const ChangeBatch& batch, Buffer& out);
ChangeBatch DeserializeBatch(std::string_view bytes, std::span<const Type> types);

}  // namespace millrace
