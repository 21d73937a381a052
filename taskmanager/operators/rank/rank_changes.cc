#include "taskmanager/operators/rank/rank_changes.h"

#include <algorithm>

#include "core/error.h"

namespace millrace {

RankChanges::RankChanges(const pb::TopNSpec& spec, const OperatorContext& context, Output& out)
    : spec_(spec),
      emits_rank_(context.output.size() > context.inputs[0].size()),
      repeats_equal_rows_(spec.ttl_millis() > 0 || (spec.emit() == pb::TopNSpec::EACH_ROW && !spec.keys().empty())),
      out_(out),
      rows_(context.inputs[0], *this) {}

void RankChanges::Add(Leaders& leaders, std::span<const Candidate> dropped) {
  if (spec_.updates_by_rank()) {
    AddByRank(leaders, dropped);
  } else {
    AddByRow(leaders, dropped);
  }
}

void RankChanges::AddByRank(Leaders& leaders, std::span<const Candidate> dropped) {
  const std::span<const Candidate> rows = leaders.rows();
  before_.assign(rows.size(), nullptr);
  for (const std::span<const Candidate> candidates : {rows, dropped}) {
    for (const Candidate& candidate : candidates) {
      if (candidate.shown > before_.size()) before_.resize(candidate.shown);
      if (candidate.shown > 0) before_[candidate.shown - 1] = &candidate;
    }
  }
  for (size_t position = 0; position < before_.size(); ++position) {
    const uint64_t rank = position + 1;
    const Candidate* before = before_[position];
    const Candidate* after = position < rows.size() && rank > spec_.offset() ? &rows[position] : nullptr;
    if (position < rows.size()) leaders.SetShown(position, after != nullptr ? rank : 0);
    if (before == after) continue;
    if (after == nullptr) {
      AddRow(RowKind::kDelete, *before, rank);
    } else if (before == nullptr) {
      AddRow(RowKind::kInsert, *after, rank);
    } else if (repeats_equal_rows_ || before->row() != after->row()) {
      if (spec_.emit_update_before()) AddRow(RowKind::kUpdateBefore, *before, rank);
      AddRow(RowKind::kUpdateAfter, *after, rank);
    }
  }
}

// Deletions come first, because a row that is inserted may have the key of one.
void RankChanges::AddByRow(Leaders& leaders, std::span<const Candidate> dropped) {
  const std::span<const Candidate> rows = leaders.rows();
  for (const Candidate& candidate : dropped) AddRow(RowKind::kDelete, candidate, candidate.shown);
  RankCounter skipped(spec_.rank());
  size_t position = 0;
  for (; position < rows.size() && skipped.Next(rows[position].order()) <= spec_.offset(); ++position) {
    if (rows[position].shown > 0) AddRow(RowKind::kDelete, rows[position], rows[position].shown);
    leaders.SetShown(position, 0);
  }
  RankCounter ranks(spec_.rank());
  for (size_t i = 0; i < rows.size(); ++i) {
    const Candidate& candidate = rows[i];
    const uint64_t rank = ranks.Next(candidate.order());
    if (i < position) continue;
    if (candidate.shown == 0) {
      AddRow(RowKind::kInsert, candidate, rank);
    } else if (emits_rank_ && candidate.shown != rank) {
      if (spec_.emit_update_before()) AddRow(RowKind::kUpdateBefore, candidate, candidate.shown);
      AddRow(RowKind::kUpdateAfter, candidate, rank);
    }
    leaders.SetShown(i, rank);
  }
}

void RankChanges::AddRow(RowKind kind, const Candidate& candidate, uint64_t rank) {
  if (emits_rank_) ranks_.Append<int64_t>(static_cast<int64_t>(rank));
  rows_.Add(kind, candidate.row());
}

void RankChanges::Emit(const ChangeBatch& batch) {
  if (spec_.only_inserts() && std::ranges::any_of(batch.kinds, [](RowKind kind) { return kind != RowKind::kInsert; })) {
    throw Error(Fault::kData,
                "a Top-N must change a row that it has emitted, but the plan of this job's savepoint takes only "
                "inserts after it",
                "start the job without the savepoint, which gives it a plan that takes such changes");
  }
  if (!emits_rank_) return out_.Emit(batch);
  ChangeBatch ranked = batch;
  ranked.columns.push_back(Share(std::exchange(ranks_, Column(Type::BigInt()))));
  out_.Emit(ranked);
}

}  // namespace millrace
