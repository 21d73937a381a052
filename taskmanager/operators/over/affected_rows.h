#pragma once

#include <vector>

#include "taskmanager/operators/over/sorted_rows.h"

namespace millrace {

// The rows of a partition whose results may have changed, because one row has come or gone. They are taken in order.
class AffectedRows {
 public:
  // The row that comes or goes must be in the partition, at that position.
  AffectedRows(const pb::OverSpec& spec, const SortedRows& rows, size_t position);
  explicit AffectedRows(RowRange all) : certain_{all} {}

  // Gives the positions that the rows have once that row has gone.
  void CloseGapAt(size_t position);
  // The aggregates of the rows before this position have turned out not to change.
  void SkipAggregatesBefore(size_t position) { by_aggregates_.begin = std::max(by_aggregates_.begin, position); }

  // The first affected rows at the position or after it. The position must never go back.
  RowRange From(size_t position);

 private:
  void AddEdgesOfTiles(size_t rows, size_t tiles);

  RowRange by_aggregates_;
  std::vector<RowRange> certain_;  // By the other functions, in descending order of their beginnings.
};

// The frame of the row at a position. `before` is the frame of an earlier row, or an empty range.
RowRange FrameOf(const pb::OverSpec& spec, const SortedRows& rows, size_t position, RowRange before);
// The end of the rows that have the same frame as this one, whichever rows the partition has.
size_t PastRowsOfSameFrame(const pb::OverSpec& spec, const SortedRows& rows, size_t position);

}  // namespace millrace
