#pragma once

#include <span>
#include <vector>

#include "proto/operators/ordered.pb.h"
#include "taskmanager/operators/rank/leaders.h"
#include "taskmanager/operators/stored_rows.h"

namespace millrace {

// Gives the ranks of rows that come in order.
class RankCounter {
 public:
  explicit RankCounter(pb::TopNSpec::Rank kind) : kind_(kind) {}

  // The view must last until the next call.
  uint64_t Next(std::string_view order) {
    const bool ties = rows_++ > 0 && kind_ != pb::TopNSpec::ROW_NUMBER && order == last_;
    last_ = order;
    if (!ties) rank_ = kind_ == pb::TopNSpec::DENSE_RANK ? rank_ + 1 : rows_;
    return rank_;
  }

 private:
  pb::TopNSpec::Rank kind_;
  uint64_t rows_ = 0;
  uint64_t rank_ = 0;
  std::string_view last_;
};

// Emits what has changed among partitions' leaders since they were last shown.
class RankChanges final : Output {
 public:
  RankChanges(const pb::TopNSpec& spec, const OperatorContext& context, Output& out);

  // `dropped` are the rows that were shown and are leaders no more.
  void Add(Leaders& leaders, std::span<const Candidate> dropped);
  void Finish() { rows_.Finish(); }

 private:
  void AddByRank(Leaders& leaders, std::span<const Candidate> dropped);
  void AddByRow(Leaders& leaders, std::span<const Candidate> dropped);
  void AddRow(RowKind kind, const Candidate& candidate, uint64_t rank);
  void Emit(const ChangeBatch& batch) override;

  const pb::TopNSpec& spec_;
  const bool emits_rank_;
  const bool repeats_equal_rows_;  // Where Flink does.
  Output& out_;
  RowEmitter rows_;
  Column ranks_{Type::BigInt()};
  std::vector<const Candidate*> before_;
};

}  // namespace millrace
