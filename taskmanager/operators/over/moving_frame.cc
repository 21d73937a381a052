#include "taskmanager/operators/over/moving_frame.h"

#include <algorithm>

#include "proto/aggregate_calls.h"

namespace millrace {
namespace {

constexpr size_t kRowsBetweenCheckpoints = 32;
// Without a least distance, each insertion would crowd them a little more.
constexpr size_t kLeastRowsBetweenCheckpoints = 8;
// An accumulator that grows with its rows would make the checkpoints grow with their square.
constexpr size_t kLargestCheckpointBytes = 4 << 10;
constexpr size_t kLongestFreshFrame = 64;

}  // namespace

// An accumulator that has rows in a table or in a list cannot be brought back from its saved bytes.
MovingFrame::MovingFrame(const pb::OverSpec& spec, const AggregateCalls& calls, OverOutput& output, Output& out)
    : layout_(calls.layout()),
      output_(output),
      out_(out),
      retracts_(RetractsFromFrames(spec)),
      has_tables_(std::ranges::any_of(
          spec.calls(),
          [&](const pb::AggregateCall& call) { return call.distinct() || KeepsCandidates(call, retracts_); })),
      rounds_(std::ranges::any_of(spec.calls(),
                                  [](const pb::AggregateCall& call) {
                                    return FromProto(call.result()).IsFloating() && !KeepsCandidates(call, true);
                                  })),
      has_checkpoints_(!spec.calls().empty() && !spec.has_start() && !retracts_ && !layout_.has_lists()) {}

void MovingFrame::BeginChange(size_t position) {
  first_stale_ = position;
  has_converged_ = false;
}

void MovingFrame::BeforeInsert(Partition partition, size_t position) {
  BeginChange(position);
  RowRange& accumulated = partition.rows().accumulated;
  if (position >= accumulated.end) return;
  if (position > accumulated.begin) return Reset(partition);
  accumulated = {accumulated.begin + 1, accumulated.end + 1};
}

void MovingFrame::BeforeErase(Partition partition, size_t position) {
  BeginChange(position);
  RowRange& accumulated = partition.rows().accumulated;
  if (position >= accumulated.end) return;
  if (position >= accumulated.begin) return Reset(partition);
  accumulated = {accumulated.begin - 1, accumulated.end - 1};
}

void MovingFrame::FinishChange(Partition partition) {
  if (has_checkpoints_ && first_stale_ < partition.rows().size()) MoveTo(partition, {0, partition.rows().size()});
  output_.Emit(out_);
}

void MovingFrame::AddStep(Partition partition, Step step, size_t position) {
  output_.AddStep(*partition.accumulators, step, partition.rows().Part(position, RowParts::kArguments), out_);
}

// Values that lie in a table are taken back one by one, so that the table can be evicted in between.
void MovingFrame::Reset(Partition partition) {
  const RowRange accumulated = std::exchange(partition.rows().accumulated, {});
  partition.rows().rows_past_checkpoint = 0;
  if (accumulated.empty()) return;
  for (size_t position = accumulated.begin; has_tables_ && position + 1 < accumulated.end; ++position) {
    AddStep(partition, Step::kRetract, position);
  }
  AddStep(partition, Step::kReset, accumulated.end - 1);
}

// Whether rows leave the accumulators by retraction. A short frame of floats is summed afresh, so that a huge value or
// a NaN leaves no trace in the results of frames that do not hold it.
bool MovingFrame::SlidesTo(RowRange frame) const {
  return retracts_ && (!rounds_ || frame.end - frame.begin > kLongestFreshFrame);
}

void MovingFrame::MoveTo(Partition partition, RowRange frame) {
  RowRange& accumulated = partition.rows().accumulated;
  const bool goes_back = frame.begin < accumulated.begin || frame.end < accumulated.end;
  if (goes_back || frame.begin >= accumulated.end || (frame.begin > accumulated.begin && !SlidesTo(frame))) {
    Reset(partition);
    accumulated = {frame.begin, frame.begin};
  }
  for (; accumulated.begin < frame.begin; ++accumulated.begin) AddStep(partition, Step::kRetract, accumulated.begin);
  Extend(partition, frame.end);
  if (!output_.has_steps()) AddStep(partition, Step::kSkip, 0);
}

void MovingFrame::Extend(Partition partition, size_t end) {
  RowRange& accumulated = partition.rows().accumulated;
  if (has_checkpoints_) SkipToCheckpoint(partition, end);
  while (accumulated.end < end) {
    const size_t position = accumulated.end++;
    AddStep(partition, Step::kAdd, position);
    if (!has_checkpoints_) continue;
    const bool had_converged = has_converged_;
    UpdateCheckpoint(partition, position);
    if (has_converged_ && !had_converged) SkipToCheckpoint(partition, end);
  }
}

// Loads the last checkpoint before `end` that is up to date, if it spares some rows.
void MovingFrame::SkipToCheckpoint(Partition partition, size_t end) {
  constexpr size_t kLeastRowsToSkip = 8;
  SortedRows& rows = partition.rows();
  for (size_t past = std::min(end, first_stale_); past > rows.accumulated.end + kLeastRowsToSkip; --past) {
    if (rows.Checkpoint(past - 1).empty()) continue;
    output_.Emit(out_);
    std::byte* const value = partition.accumulators->value();
    layout_.Destroy(value);
    layout_.Create(value);
    ByteReader in(rows.Checkpoint(past - 1));
    layout_.Load(in, value);
    rows.accumulated.end = past;
    rows.rows_past_checkpoint = 0;
    return;
  }
}

// The row at the position has just been added.
void MovingFrame::UpdateCheckpoint(Partition partition, size_t position) {
  SortedRows& rows = partition.rows();
  const bool is_stale = position >= first_stale_;
  if (is_stale) first_stale_ = position + 1;
  const size_t distance = ++rows.rows_past_checkpoint;
  const bool has_one = !rows.Checkpoint(position).empty();
  if (has_one && !is_stale) {
    rows.rows_past_checkpoint = 0;
    return;
  }
  if (!has_one && distance < kRowsBetweenCheckpoints) return;
  output_.Emit(out_);
  saved_.Clear();
  layout_.Save(partition.accumulators->value(), saved_);
  // Even a checkpoint that is about to go is compared. Otherwise one insertion would shift all that follow it.
  const bool is_unchanged = saved_.view() == rows.Checkpoint(position);
  if (is_unchanged) {
    has_converged_ = true;
    first_stale_ = SIZE_MAX;
  }
  if (distance < kLeastRowsBetweenCheckpoints) {
    rows.SetCheckpoint(position, {});
    return;
  }
  rows.rows_past_checkpoint = 0;
  if (is_unchanged) return;
  rows.SetCheckpoint(position, saved_.size() <= kLargestCheckpointBytes ? saved_.view() : std::string_view());
}

}  // namespace millrace
