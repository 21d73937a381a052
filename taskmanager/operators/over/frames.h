#pragma once

#include <span>
#include <vector>

#include "state/external_sorter.h"
#include "state/tables/entry_table.h"
#include "state/tables/object_codec.h"
#include "taskmanager/operators/ordered/row_log.h"
#include "taskmanager/operators/over/over_output.h"
#include "taskmanager/operators/over/row_parts.h"

namespace millrace {

// How far one partition has come. Positions count its rows from 0.
struct FrameState {
  size_t HeapBytes() const { return rows.HeapBytes(); }
  void VisitLists(ListVisitor visit) { rows.VisitLists(visit); }
  void Save(Buffer& out) const;
  void Load(ByteReader& in);

  RowLog rows;
  uint64_t emitted = 0;
  uint64_t frame_begin = 0;  // The accumulators hold the rows from here up to frame_end.
  uint64_t frame_end = 0;
  uint64_t rank = 0;  // The rank of the last row that was emitted.
  uint64_t dense_rank = 0;

  // For the operator.
  int64_t last_time = INT64_MIN;
  int64_t closed_time = INT64_MIN;
  bool has_timer = false;
};

// Slides the frame of an OVER window along partitions whose rows come in order. A row is emitted once all that it
// depends on has come, and kept for as long as a later row may depend on it.
class Frames {
 public:
  struct Partition {
    FrameState& state() const { return entry->As<FrameState>(); }

    Entry* entry = nullptr;
    Entry* accumulators = nullptr;
  };
  // What is known about the rows that are still to come.
  enum class RowsToCome : uint8_t { kAny, kNoMorePeers, kNone };

  Frames(const pb::OverSpec& spec, const OperatorContext& context);

  // The handles last until Emit.
  std::vector<Partition> Probe(const EncodedRows& keys);
  void Prepare(const ChangeBatch& batch);
  // Adds a row of the prepared batch.
  void Append(Partition partition, size_t row, Output& out);
  void Advance(Partition partition, RowsToCome to_come, Output& out);
  // The partition starts afresh after Emit, and must not be used before.
  void Forget(Partition partition, Output& out);
  void Emit(Output& out);

  // Adds the keys of the partitions that have rows which are not emitted.
  void ListWaiting(ExternalSorter& keys);

 private:
  bool IsReady(const FrameState& state, RowsToCome to_come);
  void MoveFrame(Partition partition, Output& out);
  void RetractUpTo(Partition partition, uint64_t begin, Output& out);
  // A copy of a part of a row, which lasts until the next call.
  std::string_view Kept(const RowLog& rows, uint64_t row, RowParts::Part part) {
    return kept_.assign(rows.Part(row, part));
  }
  void EmitRow(Partition partition, uint64_t& past_peers, Output& out);

  const pb::OverSpec spec_;
  const bool retracts_;
  bool waits_for_end_ = false;
  uint64_t rows_behind_ = 0;
  uint64_t rows_ahead_ = 0;

  AggregateCalls calls_;
  ObjectCodec<FrameState> codec_;
  EntryTable states_;
  EntryTable accumulators_;
  OverOutput output_;
  RowParts parts_;
  std::string kept_;
  std::vector<Partition> changed_;
  std::vector<Partition> forgotten_;
};

}  // namespace millrace
