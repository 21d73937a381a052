#include "taskmanager/operators/rank/rank_changes.h"

#include <algorithm>
#include <map>

#include "core/error.h"

namespace millrace {

uint64_t RankAt(const Leaders& leaders, size_t position, pb::TopNSpec::Rank kind) {
  if (kind == pb::TopNSpec::ROW_NUMBER) return position + 1;
  if (kind == pb::TopNSpec::DENSE_RANK) return leaders.OrdersBefore(position + 1);
  return leaders.FirstTie(std::string(leaders[position].order)) + 1;
}

RankChanges::RankChanges(const pb::TopNSpec& spec, const OperatorContext& context, Output& out)
    : spec_(spec),
      emits_rank_(context.output.size() > context.inputs[0].size()),
      repeats_equal_rows_(spec.ttl_millis() > 0 || (spec.emit() == pb::TopNSpec::EACH_ROW && !spec.keys().empty())),
      out_(out),
      rows_(context.inputs[0], *this) {}

void RankChanges::Add(const Leaders& leaders, const LeaderEdits& edits) {
  if (edits.edits().empty()) return;
  if (spec_.updates_by_rank()) {
    AddByRank(leaders, edits);
  } else if (!emits_rank_ && spec_.offset() == 0) {
    AddWithoutRanks(leaders, edits);
  } else {
    AddByRow(leaders, edits);
  }
}

void RankChanges::AddAll(const Leaders& leaders) {
  AddRange(RowKind::kInsert, leaders, CountUpToRank(leaders, static_cast<int64_t>(spec_.offset())), leaders.size(), 0);
}

// Compares the row that each position had with the one that it has. Where the edits before a position have added as
// many rows as they have removed, it has the same row, and so have all positions up to the next edit.
void RankChanges::AddByRank(const Leaders& leaders, const LeaderEdits& edits) {
  std::span<const LeaderEdits::Edit> left = edits.edits();
  const size_t old_size = leaders.size() + 2 * edits.dropped_count() - left.size();
  const size_t end = std::max(old_size, leaders.size());
  size_t shift = 0;  // The new rows less the dropped ones among the edits that have been passed, modulo 2^64.
  for (size_t position = spec_.offset(); position < end;) {
    while (!left.empty() && left[0].position - shift < position + (left[0].is_new() ? 1 : 0)) {
      shift += left[0].is_new() ? 1 : -1;
      left = left.subspan(1);
    }
    const size_t next_edit = left.empty() ? end : left[0].position - shift;
    if (shift == 0 && next_edit > position) {
      position = next_edit;
      continue;
    }
    const uint64_t rank = position + 1;
    if (position >= old_size) {
      AddRow(RowKind::kInsert, leaders[position++].row, rank);
      continue;
    }
    std::string_view before =
        next_edit == position ? edits.Dropped(left[0].dropped).row : leaders[position + shift].row;
    if (leaders.is_paged()) before = copy_.assign(before);
    if (position >= leaders.size()) {
      AddRow(RowKind::kDelete, before, rank);
    } else if (const std::string_view after = leaders[position].row; repeats_equal_rows_ || before != after) {
      if (spec_.emit_update_before()) AddRow(RowKind::kUpdateBefore, before, rank);
      AddRow(RowKind::kUpdateAfter, after, rank);
    }
    ++position;
  }
}

// As AddByRow, where no rank matters, so that the changes are the edits.
void RankChanges::AddWithoutRanks(const Leaders& leaders, const LeaderEdits& edits) {
  for (size_t which = 0; which < edits.dropped_count(); ++which) rows_.Add(RowKind::kDelete, edits.Dropped(which).row);
  for (const LeaderEdits::Edit& edit : edits.edits()) {
    if (edit.is_new()) rows_.Add(RowKind::kInsert, leaders[edit.position].row);
  }
}

// Deletions come first, because a row that is inserted may have the key of one. A row that has stayed has a change only
// if its rank is emitted, or if the shift has taken it across the offset.
void RankChanges::AddByRow(const Leaders& leaders, const LeaderEdits& edits) {
  shifts_.clear();
  dropped_ranks_.resize(edits.dropped_count());
  if (spec_.rank() == pb::TopNSpec::ROW_NUMBER) {
    FindShiftsOfRowNumbers(edits);
  } else {
    FindShiftsOfTies(leaders, edits);
  }
  CutIntoStretches(leaders, edits);

  for (size_t which = 0; which < edits.dropped_count(); ++which) {
    if (dropped_ranks_[which] > spec_.offset())
      AddRow(RowKind::kDelete, edits.Dropped(which).row, dropped_ranks_[which]);
  }
  const auto offset = static_cast<int64_t>(spec_.offset());
  const size_t first_shown = CountUpToRank(leaders, offset);
  const auto first_shown_before = [&](const Stretch& stretch) {
    if (stretch.is_new) return stretch.end;
    return offset == 0 ? stretch.begin
                       : std::clamp(CountUpToRank(leaders, offset + stretch.shift), stretch.begin, stretch.end);
  };
  for (const Stretch& stretch : stretches_) {
    if (stretch.begin >= first_shown) break;
    AddRange(RowKind::kDelete, leaders, first_shown_before(stretch), std::min(stretch.end, first_shown), stretch.shift);
  }
  for (const Stretch& stretch : stretches_) {
    if (stretch.end <= first_shown) continue;
    const size_t begin = std::max(stretch.begin, first_shown);
    const size_t kept = std::max(begin, first_shown_before(stretch));
    AddRange(RowKind::kInsert, leaders, begin, kept, 0);
    if (emits_rank_ && stretch.shift != 0) AddRange(RowKind::kUpdateAfter, leaders, kept, stretch.end, stretch.shift);
  }
}

void RankChanges::FindShiftsOfRowNumbers(const LeaderEdits& edits) {
  int64_t shift = 0;
  for (const LeaderEdits::Edit& edit : edits.edits()) {
    if (!edit.is_new()) dropped_ranks_[edit.dropped] = edit.position + 1 - shift;
    shift += edit.is_new() ? 1 : -1;
    shifts_.push_back({edit.position, shift});
  }
}

// An edit shifts the rows that are worse than its own, and not those that tie with it.
void RankChanges::FindShiftsOfTies(const Leaders& leaders, const LeaderEdits& edits) {
  struct Ties {
    int64_t added = 0;
    std::vector<uint32_t> dropped;
  };
  std::map<std::string, Ties> by_order;
  for (const LeaderEdits::Edit& edit : edits.edits()) {
    if (edit.is_new()) {
      ++by_order[std::string(leaders[edit.position].order)].added;
    } else {
      by_order[std::string(edits.Dropped(edit.dropped).order)].dropped.push_back(edit.dropped);
    }
  }
  const bool is_dense = spec_.rank() == pb::TopNSpec::DENSE_RANK;
  int64_t shift = 0;
  for (const auto& [order, ties] : by_order) {
    const size_t first = leaders.FirstTie(order);
    const size_t past = leaders.PastTies(order);
    for (const uint32_t which : ties.dropped) {
      dropped_ranks_[which] = (is_dense ? leaders.OrdersBefore(first) : first) + 1 - shift;
    }
    const auto now = static_cast<int64_t>(past - first);
    const int64_t before = now - ties.added + std::ssize(ties.dropped);
    shift += is_dense ? std::min<int64_t>(now, 1) - std::min<int64_t>(before, 1) : now - before;
    shifts_.push_back({past, shift});
  }
}

void RankChanges::CutIntoStretches(const Leaders& leaders, const LeaderEdits& edits) {
  stretches_.clear();
  size_t position = 0;
  int64_t shift = 0;
  auto next = shifts_.begin();
  const auto add_kept_rows = [&](size_t until) {
    while (position < until) {
      for (; next != shifts_.end() && next->position <= position; ++next) shift = next->by;
      const size_t end = next == shifts_.end() ? until : std::min(until, next->position);
      stretches_.push_back({position, end, shift});
      position = end;
    }
  };
  for (const LeaderEdits::Edit& edit : edits.edits()) {
    if (!edit.is_new()) continue;
    add_kept_rows(edit.position);
    stretches_.push_back({.begin = position, .end = position + 1, .is_new = true});
    ++position;
  }
  add_kept_rows(leaders.size());
}

size_t RankChanges::CountUpToRank(const Leaders& leaders, int64_t rank) const {
  if (rank <= 0) return 0;
  if (std::cmp_greater_equal(rank, leaders.size())) return leaders.size();
  if (spec_.rank() == pb::TopNSpec::ROW_NUMBER) return rank;
  if (spec_.rank() == pb::TopNSpec::DENSE_RANK) return leaders.RowsOfFirstOrders(rank);
  return leaders.PastTies(std::string(leaders[rank - 1].order));
}

void RankChanges::AddRange(RowKind kind, const Leaders& leaders, size_t begin, size_t end, int64_t shift) {
  if (begin >= end) return;
  const bool has_ties = emits_rank_ && spec_.rank() != pb::TopNSpec::ROW_NUMBER;
  uint64_t rank = emits_rank_ ? RankAt(leaders, begin, spec_.rank()) : 0;
  for (size_t position = begin; position < end; ++position) {
    const Candidate candidate = leaders[position];
    if (!has_ties) {
      rank = position + 1;
    } else if (position == begin) {
      copy_ = candidate.order;
    } else if (candidate.order != copy_) {
      rank = spec_.rank() == pb::TopNSpec::DENSE_RANK ? rank + 1 : position + 1;
      copy_ = candidate.order;
    }
    if (kind == RowKind::kUpdateAfter && spec_.emit_update_before()) {
      AddRow(RowKind::kUpdateBefore, candidate.row, rank - shift);
    }
    AddRow(kind, candidate.row, kind == RowKind::kDelete ? rank - shift : rank);
  }
}

void RankChanges::AddRow(RowKind kind, std::string_view row, uint64_t rank) {
  if (emits_rank_) ranks_.Append<int64_t>(static_cast<int64_t>(rank));
  rows_.Add(kind, row);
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
