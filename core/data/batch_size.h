#pragma once

#include <algorithm>
#include <span>

#include "core/data/change_batch.h"

// Batches are bounded in bytes as well as in rows. Only a single row may be larger.
namespace millrace {

// The size in bytes that producers of batches aim for.
inline constexpr size_t kBatchBytes = 1 << 20;
// A producer that has only estimated the size may overshoot by this much before its batch is worth cutting.
inline constexpr size_t kLargestBatchBytes = 2 * kBatchBytes;

// About what state takes to keep a row, beside the row's own bytes. It counts for a source's lead over the others.
inline constexpr size_t kStateBytesBesideRow = 192;

// The bytes that a row takes in its columns. kNoRow takes none.
size_t BytesOfRow(const Column& column, size_t row);
size_t BytesOfRow(std::span<const ColumnPtr> columns, size_t row);

// Where the piece of a batch that starts at `begin` ends: after `max_rows` rows, or once it has kBatchBytes. A piece
// has at least one row, and takes one more rather than part a -U from its +U.
size_t EndOfPieceByRows(const ChangeBatch& batch, size_t begin, size_t max_rows);
size_t EndOfPieceByBytes(const ChangeBatch& batch, size_t begin);

// Says how many rows to take at a time for work whose size is known only afterwards. It begins with a few rows, and
// takes eight times as many for as long as the result stays small.
class BatchSizer {
 public:
  size_t rows() const { return rows_; }
  void Observe(size_t rows, size_t result_bytes) {
    if (rows == 0) return;
    const size_t fitting = std::max<size_t>(rows * kLargestBatchBytes / (result_bytes + 1), 1);
    rows_ = std::min(fitting, std::max(rows_, 8 * rows));
  }

 private:
  size_t rows_ = 4;
};

}  // namespace millrace
