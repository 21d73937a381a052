#include "taskmanager/operators/over/frames.h"

#include <fmt/format.h>

#include <algorithm>

#include "proto/aggregate_calls.h"
#include "state/keyed_store.h"
#include "taskmanager/operators/stored_rows.h"

namespace millrace {
namespace {

using Spec = pb::OverSpec;

using enum RowParts::Part;

}  // namespace

void FrameState::Save(Buffer& out) const {
  rows.Save(out);
  for (const uint64_t number : {emitted, frame_begin, frame_end, rank, dense_rank}) out.AppendVarint(number);
  out.AppendFixed(last_time);
  out.AppendFixed(closed_time);
  out.AppendVarint(has_timer);
}

void FrameState::Load(ByteReader& in) {
  rows.Load(in);
  for (uint64_t* number : {&emitted, &frame_begin, &frame_end, &rank, &dense_rank}) *number = in.ReadVarint();
  last_time = in.ReadFixed<int64_t>();
  closed_time = in.ReadFixed<int64_t>();
  has_timer = in.ReadVarint() != 0;
}

Frames::Frames(const Spec& spec, const OperatorContext& context)
    : spec_(spec),
      retracts_(RetractsFromFrames(spec)),
      waits_for_end_(!spec.calls().empty() && !spec.has_end()),
      calls_(spec.calls(), retracts_, context.store, Millis(spec.ttl_millis())),
      states_(context.store, context.store.TakeSpec(pb::TABLE_FRAMES), codec_),
      accumulators_(context.store, context.store.TakeSpec(pb::TABLE_GROUPS), calls_.layout()),
      output_(spec_, context, calls_, accumulators_) {
  for (const Spec::Function& function : spec.functions()) {
    const Spec::Function::Kind kind = function.kind();
    waits_for_end_ |= kind >= Spec::Function::PERCENT_RANK && kind <= Spec::Function::NTILE;
    if (kind >= Spec::Function::RANK && kind <= Spec::Function::PERCENT_RANK)
      rows_behind_ = std::max<uint64_t>(rows_behind_, 1);
    if (kind != Spec::Function::NEIGHBOUR) continue;
    waits_for_end_ |= function.has_offset();
    uint64_t& reach = function.number() < 0 ? rows_behind_ : rows_ahead_;
    reach = std::max<uint64_t>(reach, std::abs(function.number()));
  }
  if (!spec.calls().empty() && spec.end().rows_ahead() > 0)
    rows_ahead_ = std::max<uint64_t>(rows_ahead_, spec.end().rows_ahead());
}

std::vector<Frames::Partition> Frames::Probe(const EncodedRows& keys) {
  std::vector<Entry*> states;
  std::vector<Entry*> accumulators(keys.size());
  states_.Probe(keys, states);
  if (!spec_.calls().empty()) accumulators_.Probe(keys, accumulators);
  std::vector<Partition> partitions(keys.size());
  for (size_t i = 0; i < keys.size(); ++i) partitions[i] = {states[i], accumulators[i]};
  return partitions;
}

void Frames::Prepare(const ChangeBatch& batch) { parts_.Encode(batch, spec_, output_.argument_columns()); }

void Frames::Append(Partition partition, size_t row, Output& out) {
  RowLog& rows = partition.state().rows;
  if (spec_.has_first_rows() && rows.end() >= spec_.first_rows()) return;
  rows.Add(parts_.Join(row, parts_.Get(row, kWhole)));
  Advance(partition, RowsToCome::kAny, out);
}

void Frames::Advance(Partition partition, RowsToCome to_come, Output& out) {
  FrameState& state = partition.state();
  if (std::exchange(partition.entry->mark, 0) == kNoRow) changed_.push_back(partition);
  for (uint64_t past_peers = 0; IsReady(state, to_come); ++state.emitted) {
    if (partition.accumulators != nullptr) MoveFrame(partition, out);
    EmitRow(partition, past_peers, out);
  }
}

bool Frames::IsReady(const FrameState& state, RowsToCome to_come) {
  const uint64_t end = state.rows.end();
  if (state.emitted == end || to_come == RowsToCome::kNone) return state.emitted < end;
  if (waits_for_end_ || end - state.emitted <= rows_ahead_) return false;
  if (spec_.calls().empty() || spec_.end().has_rows_ahead() || to_come == RowsToCome::kNoMorePeers) return true;
  const std::string_view greatest = Kept(state.rows, state.emitted, RowParts::EndOf(spec_));
  return state.rows.Part(end - 1, kOrder) > greatest;
}

void Frames::MoveFrame(Partition partition, Output& out) {
  FrameState& state = partition.state();
  const RowLog& rows = state.rows;
  const uint64_t current = state.emitted;

  uint64_t begin = state.frame_begin;
  if (spec_.start().has_rows_ahead()) {
    begin = Shifted(current, spec_.start().rows_ahead(), rows.end());
  } else if (spec_.has_start()) {
    const std::string_view least = Kept(rows, current, RowParts::StartOf(spec_));
    while (begin < rows.end() && rows.Part(begin, kOrder) < least) ++begin;
  }
  uint64_t end = spec_.has_end() ? std::max(state.frame_end, begin) : rows.end();
  if (spec_.end().has_rows_ahead()) {
    end = std::max(end, Shifted(current + 1, spec_.end().rows_ahead(), rows.end()));
  } else if (spec_.has_end()) {
    const std::string_view greatest = Kept(rows, current, RowParts::EndOf(spec_));
    while (end < rows.end() && rows.Part(end, kOrder) <= greatest) ++end;
  }

  RetractUpTo(partition, begin, out);
  if (state.frame_end == end)
    output_.AddStep(*partition.accumulators, Step::kSkip, rows.Part(current, kArguments), out);
  for (; state.frame_end < end; ++state.frame_end) {
    output_.AddStep(*partition.accumulators, Step::kAdd, rows.Part(state.frame_end, kArguments), out);
  }
}

void Frames::RetractUpTo(Partition partition, uint64_t begin, Output& out) {
  FrameState& state = partition.state();
  for (; state.frame_begin < std::min(begin, state.frame_end); ++state.frame_begin) {
    const bool empties = !retracts_ || state.frame_begin + 1 == state.frame_end;
    const std::string_view arguments = state.rows.Part(state.frame_begin, kArguments);
    output_.AddStep(*partition.accumulators, empties ? Step::kReset : Step::kRetract, arguments, out);
    if (empties) state.frame_end = state.frame_begin;
  }
  state.frame_begin = begin;
  state.frame_end = std::max(state.frame_end, begin);
}

void Frames::EmitRow(Partition partition, uint64_t& past_peers, Output& out) {
  FrameState& state = partition.state();
  const RowLog& rows = state.rows;
  const uint64_t current = state.emitted;
  const std::string_view order = Kept(rows, current, kOrder);
  if (current == rows.begin() || rows.Part(current - 1, kOrder) != order) {
    state.rank = current + 1;
    ++state.dense_rank;
  }
  past_peers = std::max(past_peers, current + 1);
  while (waits_for_end_ && past_peers < rows.end() && rows.Part(past_peers, kOrder) == order) ++past_peers;

  output_.AddNeighbours(current, rows.end(), [&](uint64_t row) { return rows.Part(row, kArguments); });
  output_.AddRow(rows.Part(current, kWhole), {current, state.rank, state.dense_rank, past_peers, rows.end()}, out);
}

void Frames::Forget(Partition partition, Output& out) {
  if (retracts_ && partition.accumulators != nullptr) RetractUpTo(partition, partition.state().frame_end, out);
  forgotten_.push_back(partition);
}

void Frames::Emit(Output& out) {
  output_.Emit(out);
  for (const Partition& partition : std::exchange(changed_, {})) {
    FrameState& state = partition.state();
    uint64_t needed = state.emitted - std::min(state.emitted, rows_behind_);
    if (partition.accumulators != nullptr) {
      needed = std::min(needed, retracts_ || spec_.has_start() ? state.frame_begin : state.frame_end);
      accumulators_.Put(*partition.accumulators);
    }
    state.rows.ForgetBefore(needed);
    partition.entry->mark = kNoRow;
    states_.Put(*partition.entry);
  }
  for (const Partition& partition : std::exchange(forgotten_, {})) {
    states_.Erase(*partition.entry);
    if (partition.accumulators != nullptr) accumulators_.Erase(*partition.accumulators);
  }
}

void Frames::ListWaiting(ExternalSorter& keys) {
  if (rows_ahead_ == 0 && !waits_for_end_) return;
  states_.Scan([&](std::span<Entry* const> entries) {
    for (Entry* entry : entries) {
      const auto& state = entry->As<FrameState>();
      if (state.emitted < state.rows.end()) keys.Add(entry->key(), {});
    }
  });
}

}  // namespace millrace
