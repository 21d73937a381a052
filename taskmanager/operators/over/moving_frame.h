#pragma once

#include "taskmanager/operators/over/over_output.h"
#include "taskmanager/operators/over/sorted_rows.h"

namespace millrace {

// Brings a partition's accumulators to any frame, for an OVER in which a row may come or go anywhere. They stay where
// they were last, so that a row which comes after all others is simply added.
//
// A frame that begins with the partition would have to be aggregated from there after any other change. So every 32nd
// row or so holds a checkpoint: the saved accumulators of the rows up to it. A change starts from the checkpoint before
// it, and ends at the first checkpoint that stays the same. For MAX, with a checkpoint on every second row:
//
//   before             1  7[7]     2  3[7]  4  9[9]
//   after a new 5      1  7[7]  5  2  3[7]              it starts at the first [7], and ends at the second
class MovingFrame {
 public:
  struct Partition {
    SortedRows& rows() const { return entry->As<SortedRows>(); }

    Entry* entry = nullptr;
    Entry* accumulators = nullptr;  // Null if there is no aggregate.
  };

  // The results go to `out`, by way of `output`.
  MovingFrame(const pb::OverSpec& spec, const AggregateCalls& calls, OverOutput& output, Output& out);

  // Each change begins with one of these two, before the row is inserted or erased, and ends with FinishChange.
  void BeforeInsert(Partition partition, size_t position);
  void BeforeErase(Partition partition, size_t position);
  void FinishChange(Partition partition);

  // Gives the output steps, the last of which has the results of this frame.
  void MoveTo(Partition partition, RowRange frame);
  // Whether the change has turned out to leave the accumulators of this frame and of all later ones as they were.
  bool has_converged() const { return has_converged_; }
  // Empties the accumulators.
  void Reset(Partition partition);

 private:
  void BeginChange(size_t position);
  bool SlidesTo(RowRange frame) const;
  void AddStep(Partition partition, Step step, size_t position);
  void Extend(Partition partition, size_t end);
  void SkipToCheckpoint(Partition partition, size_t end);
  void UpdateCheckpoint(Partition partition, size_t position);

  const GroupLayout& layout_;
  OverOutput& output_;
  Output& out_;
  const bool retracts_;
  const bool has_tables_;  // Whether a call keeps its values in a table.
  const bool rounds_;      // Whether taking back a row may leave a rounding error.
  const bool has_checkpoints_;

  size_t first_stale_ = SIZE_MAX;  // The checkpoints from this position on are from before the change.
  bool has_converged_ = false;
  Buffer saved_;
};

}  // namespace millrace
