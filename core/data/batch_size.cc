#include "core/data/batch_size.h"

namespace millrace {
namespace {

size_t BytesOfRange(const Column& column, size_t begin, size_t end) {
  if (begin == end) return 0;
  if (column.layout() < Layout::kBytes) return (end - begin) * (column.data().size() / column.size());
  size_t bytes = 0;
  if (column.layout() != Layout::kStruct) {
    bytes = (end - begin) * sizeof(uint32_t);
    begin = column.offsets()[begin];
    end = column.offsets()[end];
  }
  if (column.layout() == Layout::kBytes) return bytes + (end - begin);
  for (size_t i = 0; i < column.child_count(); ++i) bytes += BytesOfRange(column.child(i), begin, end);
  return bytes;
}

}  // namespace

size_t BytesOfRow(const Column& column, size_t row) { return row == kNoRow ? 0 : BytesOfRange(column, row, row + 1); }

size_t BytesOfRow(std::span<const ColumnPtr> columns, size_t row) {
  size_t bytes = 0;
  for (const ColumnPtr& column : columns) bytes += BytesOfRow(*column, row);
  return bytes;
}

size_t EndOfPieceByRows(const ChangeBatch& batch, size_t begin, size_t max_rows) {
  const size_t end = begin + std::clamp<size_t>(max_rows, 1, batch.rows - begin);
  const bool parts_update =
      end < batch.rows && batch.kind(end - 1) == RowKind::kUpdateBefore && batch.kind(end) == RowKind::kUpdateAfter;
  return parts_update ? end + 1 : end;
}

size_t EndOfPieceByBytes(const ChangeBatch& batch, size_t begin) {
  const auto is_full_at = [&](size_t end) {
    size_t bytes = 0;
    for (const ColumnPtr& column : batch.columns) bytes += BytesOfRange(*column, begin, end);
    return bytes >= kBatchBytes;
  };
  size_t short_end = begin;
  size_t end = batch.rows;
  while (end - short_end > 1) {
    const size_t middle = (short_end + end) / 2;
    if (is_full_at(middle)) {
      end = middle;
    } else {
      short_end = middle;
    }
  }
  return EndOfPieceByRows(batch, begin, end - begin);
}

}  // namespace millrace
