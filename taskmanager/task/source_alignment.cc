#include "taskmanager/task/source_alignment.h"

#include <algorithm>
#include <cmath>

#include "core/data/batch_size.h"

namespace millrace {
namespace {

// A subtask is behind once it has not caught up with its input for this long, which is more than a poll waits.
constexpr Millis kBehindAfter = 500ms;
constexpr Millis kBetweenCaughtUpChecks = 100ms;
// A backlog that does not arrive, as behind an open transaction, is given up on after this long.
constexpr Millis kLongestWaitForBacklog = 2s;
// The same for the next row of a table with a `max-drift`.
constexpr Millis kLongestWaitForRow = 5s;
// A backlog of no more than was read in about this time is none. A topic that is written in transactions always has
// one.
constexpr double kRecentMillis = 5000;

}  // namespace

SourceAlignment::SourceAlignment(AlignmentGroup group, size_t lead_bytes, std::function<void(const Report&)> send,
                                 SteadyTime now)
    : group_(std::move(group)), lead_bytes_(lead_bytes), send_(std::move(send)), opened_(now), last_poll_(now) {}

void SourceAlignment::Flow::Add(size_t rows, SteadyTime now) {
  recent_rows *= std::exp(-static_cast<double>((now - last_rows).count()) / kRecentMillis);
  recent_rows += static_cast<double>(rows);
  last_rows = now;
}

void SourceAlignment::NoteRows(const SourceBatch& batch, size_t split_count, SteadyTime now) {
  last_poll_ = now;
  flows_.resize(split_count, {.last_rows = now});
  if (batch.changes.rows == 0) return;
  if (batch.runs.empty()) flows_.at(0).Add(batch.changes.rows, now);
  uint32_t begin = 0;
  for (const SplitRun& run : batch.runs) flows_.at(run.split).Add(run.end - std::exchange(begin, run.end), now);
  const size_t bytes = batch.changes.ByteSize() + batch.changes.rows * kStateBytesBesideRow;
  bytes_since_look_ += bytes;
  bytes_since_asking_ += bytes;
}

void SourceAlignment::Update(const SourceBatch& batch, const SourceReader& reader, const WatermarkMerger& splits,
                             SteadyTime now) {
  NoteRows(batch, splits.size(), now);
  const bool has_drift = group_.options.max_drift.has_value();
  const bool is_dry = batch.changes.rows == 0 && batch.bad_records == 0;
  // A reader's first polls may find nothing however much input there is.
  const bool has_run_dry = is_dry && now - opened_ >= kBetweenCaughtUpChecks;
  const bool may_have_caught_up = has_run_dry && now - last_caught_up_ >= kBetweenCaughtUpChecks;
  const bool may_ask = !is_asking_ && (has_drift ? !is_dry : bytes_since_asking_ >= lead_bytes_);
  // The others ask after each stretch, and must hear of this subtask's progress well within one.
  const bool is_report_due = now >= next_look_ || bytes_since_look_ >= lead_bytes_ / 4;
  if (!may_have_caught_up && !may_ask && !is_report_due) return;

  const Standing standing = StandingOf(reader, splits, now);
  if (has_run_dry && !standing.is_expecting_rows) last_caught_up_ = now;
  Report report;
  report.set_group(group_.id);
  report.set_group_subtasks(group_.subtasks);
  report.set_position(standing.position.millis());
  report.set_is_behind(now - last_caught_up_ > kBehindAfter);
  if (const std::optional<Watermark> awaited = may_ask ? NextAwaited(standing.position) : std::nullopt) {
    report.set_awaited(awaited->millis());
    is_asking_ = true;
    bytes_since_asking_ = 0;
  }
  const bool has_changed_sides = !last_report_ || last_report_->is_behind() != report.is_behind();
  const bool has_moved = !has_changed_sides && report.is_behind() && last_report_->position() != report.position();
  if (is_report_due) {
    next_look_ = now + group_.options.update_interval;
    bytes_since_look_ = 0;
  }
  if (!report.has_awaited() && !has_changed_sides && !(has_moved && is_report_due)) return;
  last_report_ = report;
  send_(report);
}

// The position is the least watermark of the splits that have more to read, or else of all that are active. A partition
// that is empty may hold the job's watermark back, but waiting does not move it.
SourceAlignment::Standing SourceAlignment::StandingOf(const SourceReader& reader, const WatermarkMerger& splits,
                                                      SteadyTime now) const {
  const std::vector<SplitStatus> statuses = reader.Splits();
  const std::vector<PartitionProgress> partitions = reader.Progress().partitions;
  std::optional<Watermark> least_active;
  std::optional<Watermark> least_unread;
  Standing standing;
  for (size_t split = 0; split < splits.size(); ++split) {
    if (statuses[split].finished || splits.IsIdle(split)) continue;
    const Millis silence = now - flows_[split].last_rows;
    // A reader of files says that it holds a split back while it waits for the next file.
    uint64_t unread = statuses[split].held_back ? UINT64_MAX : 0;
    if (split < partitions.size()) unread = partitions[split].pending_records.value_or(UINT64_MAX);
    const bool has_backlog = static_cast<double>(unread) > flows_[split].recent_rows;
    const bool is_flowing = group_.options.max_drift && silence < kLongestWaitForRow;
    standing.is_expecting_rows |= is_flowing || (has_backlog && silence < kLongestWaitForBacklog);
    least_active = std::min(least_active.value_or(kFinalWatermark), splits.Of(split));
    if (unread > 0 || is_flowing) least_unread = std::min(least_unread.value_or(kFinalWatermark), splits.Of(split));
  }
  standing.position = least_unread.value_or(least_active.value_or(kNoWatermark));
  return standing;
}

std::optional<Watermark> SourceAlignment::NextAwaited(Watermark position) const {
  if (!group_.options.max_drift) return position;
  const int64_t drift = group_.options.max_drift->count();
  if (position.millis() <= INT64_MIN + drift || slowest_ >= position.millis() - drift) return std::nullopt;
  return Watermark(position.millis() - drift);
}

void SourceAlignment::Release(Watermark slowest, SteadyTime now) {
  if (MustWait()) {
    for (Flow& flow : flows_) flow.last_rows = flow.last_rows + (now - last_poll_);
    last_poll_ = now;
  }
  is_asking_ = false;
  slowest_ = slowest;
}

void SourceAlignment::Leave() {
  Report report;
  report.set_group(group_.id);
  report.set_group_subtasks(group_.subtasks);
  report.set_position(kFinalWatermark.millis());
  send_(report);
}

}  // namespace millrace
