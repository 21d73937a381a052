#pragma once

#include <string>
#include <vector>

#include "core/data/content_index.h"
#include "core/time/clock.h"
#include "taskmanager/operators/ordered/row_log.h"
#include "taskmanager/operators/over/row_parts.h"

namespace millrace {

// Positions in a partition, without the end.
struct RowRange {
  bool empty() const { return begin >= end; }

  size_t begin = 0;
  size_t end = 0;
};

// The rows of one partition of an OVER without a time order, by position. A row has the parts of RowParts, with its
// sequence in place of the whole row. All of this is derived from the rows that the operator has emitted.
class SortedRows {
 public:
  size_t size() const { return rows_.size(); }
  // These views last until the next call.
  std::string_view Part(size_t position, RowParts::Part part) const { return PartOf(rows_[position], part); }
  std::string_view Sequence(size_t position) const { return Part(position, RowParts::kWhole); }
  std::string SortKey(size_t position) const;
  // The accumulators of all rows up to this one as they were saved, or no bytes.
  std::string_view Checkpoint(size_t position) const;
  void SetCheckpoint(size_t position, std::string_view saved);

  // The first row whose part is not less than `key`, and the first whose part is greater. They are quick if that row
  // is at `hint` or soon after, and require that it is not before.
  size_t LowerBound(RowParts::Part part, std::string_view key, size_t hint = 0) const;
  size_t UpperBound(RowParts::Part part, std::string_view key, size_t hint = 0) const;
  // The rows that tie with this one, itself included.
  RowRange PeersOf(size_t position) const;
  bool IsFirstPeer(size_t position) const { return rows_.WeightAt(position) == 1; }
  size_t DenseRankAt(size_t position) const { return rows_.WeightBefore(position + 1); }
  // The position of that row, or size().
  size_t Find(std::string_view order, std::string_view sequence) const;

  // A row must be inserted after its peers.
  void Insert(size_t position, std::string_view parts);
  void Erase(size_t position);
  void Clear();

  size_t HeapBytes() const { return rows_.HeapBytes() + sequences.list().HeapBytes(); }
  void VisitLists(ListVisitor visit);
  void Save(Buffer& out) const;
  void Load(ByteReader& in);

  ContentIndex sequences;  // By the bytes of the input's row.
  // For MovingFrame: the rows that the accumulators hold, and how many of them follow the last checkpoint.
  RowRange accumulated;
  size_t rows_past_checkpoint = 0;
  // For the operator: the rows are those that it has emitted until the next restore, or until one of those expires.
  uint32_t generation = 0;
  WallTime valid_until;
  bool has_stale_results = false;

 private:
  template <typename Test>
  size_t Search(size_t hint, Test passes) const;

  PagedList rows_;  // An item is the parts and then the checkpoint. The first of all peers has the weight 1.
};

}  // namespace millrace
