#pragma once

#include <string>
#include <vector>

#include "proto/operators/ordered.pb.h"
#include "taskmanager/operators/rank/leader_edits.h"
#include "taskmanager/operators/stored_rows.h"

namespace millrace {

// The rank of the leader at a position.
uint64_t RankAt(const Leaders& leaders, size_t position, pb::TopNSpec::Rank kind);

// Emits what has changed among partitions' leaders. Its work follows the edits and the changes, not the leaders.
class RankChanges final : Output {
 public:
  RankChanges(const pb::TopNSpec& spec, const OperatorContext& context, Output& out);

  void Add(const Leaders& leaders, const LeaderEdits& edits);
  // For leaders of which none has been emitted.
  void AddAll(const Leaders& leaders);
  void Finish() { rows_.Finish(); }

 private:
  // From this position on, the rank of each row that has stayed is greater than it was by `by`.
  struct Shift {
    size_t position = 0;
    int64_t by = 0;
  };
  // Leaders that are either new, or have all moved by as many ranks.
  struct Stretch {
    size_t begin = 0;
    size_t end = 0;
    int64_t shift = 0;
    bool is_new = false;
  };

  void AddByRank(const Leaders& leaders, const LeaderEdits& edits);
  void AddWithoutRanks(const Leaders& leaders, const LeaderEdits& edits);
  void AddByRow(const Leaders& leaders, const LeaderEdits& edits);
  // These two fill shifts_ and dropped_ranks_.
  void FindShiftsOfRowNumbers(const LeaderEdits& edits);
  void FindShiftsOfTies(const Leaders& leaders, const LeaderEdits& edits);
  void CutIntoStretches(const Leaders& leaders, const LeaderEdits& edits);
  size_t CountUpToRank(const Leaders& leaders, int64_t rank) const;
  // Adds a change of that kind for each leader of the range. A retraction has the rank from before the shift.
  void AddRange(RowKind kind, const Leaders& leaders, size_t begin, size_t end, int64_t shift);
  void AddRow(RowKind kind, std::string_view row, uint64_t rank);
  void Emit(const ChangeBatch& batch) override;

  const pb::TopNSpec& spec_;
  const bool emits_rank_;
  const bool repeats_equal_rows_;  // Where Flink does.
  Output& out_;
  RowEmitter rows_;
  Column ranks_{Type::BigInt()};

  std::vector<Shift> shifts_;
  std::vector<uint64_t> dropped_ranks_;
  std::vector<Stretch> stretches_;
  std::string copy_;
};

}  // namespace millrace
