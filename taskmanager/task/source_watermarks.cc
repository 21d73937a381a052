#include "taskmanager/task/source_watermarks.h"

#include "core/error.h"
#include "core/log.h"
#include "core/time/datetime.h"
#include "functions/display.h"
#include "proto/convert.h"
#include "proto/operators/table_io.pb.h"
#include "taskmanager/operators/event_time.h"

namespace millrace {
namespace {

std::vector<ExprPtr> TimeExprs(const pb::WatermarkSpec& spec) {
  std::vector<ExprPtr> exprs{FromProto(spec.expr())};
  if (spec.on_event() && spec.has_row_time()) exprs.push_back(FromProto(spec.row_time()));
  return exprs;
}

}  // namespace

SourceWatermarks::SourceWatermarks(const pb::WatermarkSpec& spec, Millis interval, const EvalContext& eval,
                                   NodeOutput& out)
    : times_(TimeExprs(spec), eval),
      on_event_(spec.on_event()),
      idle_timeout_(spec.idle_timeout_millis()),
      interval_(interval),
      out_(out) {}

void SourceWatermarks::Restore(std::span<const Watermark> watermarks) {
  for (const Watermark watermark : watermarks) splits_.Advance(splits_.AddInput(), watermark);
  if (!watermarks.empty()) announced_ = splits_.Merged();
}

void SourceWatermarks::Forward(const SourceBatch& batch, const SourceReader& reader, SteadyTime now) {
  const std::vector<SplitStatus> splits = reader.Splits();
  // Idleness is measured in the time spent reading, so that backpressure does not make a split look idle.
  waited_ += now - last_forwarded_;
  while (splits_.size() < splits.size()) splits_.AddInput();
  last_heard_.resize(splits.size(), waited_);
  if (idle_timeout_ > 0ms) KeepBackloggedSplitsActive(reader.Progress());
  if (batch.changes.rows > 0) {
    const SplitRun whole{0, static_cast<uint32_t>(batch.changes.rows)};
    const std::span<const SplitRun> runs = batch.runs.empty() ? std::span(&whole, 1) : batch.runs;
    for (const SplitRun& run : runs) last_heard_.at(run.split) = waited_;
    if (announced_ != kNoWatermark || splits_.IsIdle()) out_.SetTime(announced_, false);
    if (batch.defers_watermark) {
      ForwardDeferring(batch.changes);
    } else if (on_event_) {
      ForwardEachEvent(batch.changes, runs);
    } else {
      ForwardWhole(batch.changes, runs);
    }
    FindJumps(batch.changes, runs, reader);
  }
  if (!batch.defers_watermark && deferred_ != kNoWatermark) splits_.Advance(0, std::exchange(deferred_, kNoWatermark));
  for (size_t split = 0; split < splits.size(); ++split) {
    if (splits[split].is_idle) splits_.SetIdle(split);
    if (splits[split].held_back) last_heard_[split] = waited_;
    if (splits[split].finished) splits_.Advance(split, kFinalWatermark);
    if (idle_timeout_ > 0ms && waited_ - last_heard_[split] >= idle_timeout_) splits_.SetIdle(split);
  }
  // A reader that ends with no split must not look idle first: its table would stop holding back another's watermark.
  if (!batch.finished && (on_event_ || now >= next_announcement_)) {
    Announce();
    next_announcement_ = now + interval_;
  }
  last_forwarded_ = SteadyTime::Now();
}

void SourceWatermarks::HoldAt(Watermark watermark) {
  hold_ = watermark;
  announced_ = std::min(announced_, hold_);
}

void SourceWatermarks::ReachHold() {
  announced_ = hold_;
  out_.SetTime(announced_, false);
}

// It looks at the rows only once a split's watermark is too far ahead to be that of any time zone.
void SourceWatermarks::FindJumps(const ChangeBatch& batch, std::span<const SplitRun> runs, const SourceReader& reader) {
  constexpr Millis kFarAhead = 24h;
  const Watermark limit((WallTime::Now() + kFarAhead).millis());
  size_t begin = 0;
  for (const SplitRun& run : runs) {
    const size_t first = std::exchange(begin, run.end);
    if (splits_.Of(run.split) <= limit || jumps_.contains(run.split)) continue;
    const ColumnPtr marks = times_.Evaluate(batch.Slice(first, run.end))[0];
    size_t row = 0;
    while (row < marks->size() && MillisAt(*marks, row) <= limit) ++row;
    if (row == marks->size()) continue;
    const std::string place = reader.PlaceOfRow(first + row);
    jumps_[run.split] =
        fmt::format("the row {}{}{}", DisplayRow(batch, first + row), place.empty() ? "" : " at ", place);
    log::Warning("{} has taken a watermark more than a day ahead of the clock", jumps_[run.split]);
  }
}

// A partition whose rows wait behind those of others is silent, but not idle. Nor is one of which nothing is known.
void SourceWatermarks::KeepBackloggedSplitsActive(const SourceProgress& progress) {
  for (size_t split = 0; split < progress.partitions.size(); ++split) {
    if (progress.partitions[split].pending_records == 0) continue;
    last_heard_.at(split) = waited_;
    if (!splits_.IsIdle(split)) continue;
    out_.SetTime(announced_, false);
    splits_.Advance(split, kNoWatermark);
  }
}

std::vector<Watermark> SourceWatermarks::OfSplits() const {
  std::vector<Watermark> watermarks(splits_.size());
  for (size_t split = 0; split < watermarks.size(); ++split) watermarks[split] = splits_.Of(split);
  return watermarks;
}

void SourceWatermarks::ForwardWhole(const ChangeBatch& batch, std::span<const SplitRun> runs) {
  const ColumnPtr marks = times_.Evaluate(batch)[0];
  size_t row = 0;
  for (const SplitRun& run : runs) {
    Watermark greatest = kNoWatermark;
    for (; row < run.end; ++row) greatest = std::max(greatest, Watermark(MillisAt(*marks, row)));
    splits_.Advance(run.split, greatest);
  }
  out_.Emit(batch);
}

void SourceWatermarks::ForwardDeferring(const ChangeBatch& batch) {
  const ColumnPtr marks = times_.Evaluate(batch)[0];
  for (size_t row = 0; row < batch.rows; ++row) deferred_ = std::max(deferred_, Watermark(MillisAt(*marks, row)));
  splits_.Advance(0, kNoWatermark);
  out_.Emit(batch);
}

void SourceWatermarks::ForwardEachEvent(const ChangeBatch& batch, std::span<const SplitRun> runs) {
  const std::vector<ColumnPtr> times = times_.Evaluate(batch);
  size_t emitted = 0;
  size_t row = 0;
  Watermark merged = announced_;
  for (const SplitRun& run : runs) {
    for (; row < run.end; ++row) {
      if (merged > announced_ && (times.size() == 1 || MillisAt(*times[1], row) <= merged)) {
        out_.Emit(batch.Slice(std::exchange(emitted, row), row));
        Announce();
      }
      splits_.Advance(run.split, Watermark(MillisAt(*times[0], row)));
      merged = splits_.Merged();
    }
  }
  out_.Emit(batch.Slice(emitted, batch.rows));
}

// The final watermark is the task's to send, once the reader says that no split is to come.
void SourceWatermarks::Announce() {
  const Watermark merged = splits_.Merged();
  if (merged != kFinalWatermark) announced_ = std::max(announced_, std::min(merged, hold_));
  out_.SetTime(announced_, splits_.size() == 0 || splits_.IsIdle());
}

}  // namespace millrace
