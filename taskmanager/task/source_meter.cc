#include "taskmanager/task/source_meter.h"

#include <utility>

namespace millrace {
namespace {

void Describe(const PartitionProgress& partition, pb::NodeMetrics::Split& split) {
  split.set_topic(partition.topic);
  split.set_partition(partition.index);
  if (partition.offset) split.set_offset(*partition.offset);
  if (partition.pending_records) split.set_pending_records(*partition.pending_records);
  split.set_earlier_records(partition.earlier_records);
}

}  // namespace

void SourceMeter::Count(const SourceBatch& batch) {
  if (batch.changes.rows == 0) return;
  const SplitRun whole{0, static_cast<uint32_t>(batch.changes.rows)};
  uint32_t begin = 0;
  for (const SplitRun& run : batch.runs.empty() ? std::span(&whole, 1) : batch.runs) {
    if (run.split >= splits_.size()) splits_.resize(run.split + 1);
    splits_[run.split].rows += run.end - std::exchange(begin, run.end);
  }
}

void SourceMeter::Publish(const SourceReader& reader, const SourceWatermarks* watermarks, bool is_held_back) {
  const std::vector<SplitStatus> statuses = reader.Splits();
  const SourceProgress progress = reader.Progress();
  splits_.resize(std::max(splits_.size(), statuses.size()));
  const SteadyTime now = SteadyTime::Now();
  const std::lock_guard lock(mutex_);
  published_.clear_splits();
  for (size_t i = 0; i < statuses.size(); ++i) {
    Split& counted = splits_[i];
    if (std::exchange(counted.published_rows, counted.rows) != counted.rows) counted.last_heard = now;
    pb::NodeMetrics::Split& split = *published_.add_splits();
    if (i < progress.partitions.size()) Describe(progress.partitions[i], split);
    split.set_rows(counted.rows);
    split.set_silent_millis((now - counted.last_heard).count());
    split.set_is_finished(statuses[i].finished);
    split.set_is_held_back(is_held_back || statuses[i].held_back);
    if (watermarks == nullptr || i >= watermarks->splits().size()) continue;
    const WatermarkMerger& merger = watermarks->splits();
    if (merger.Of(i) != kNoWatermark) split.set_watermark(merger.Of(i).millis());
    split.set_is_idle(merger.IsIdle(i));
    if (watermarks->jumps().contains(i)) split.set_jump(watermarks->jumps().at(i));
  }
  if (progress.retained_log) {
    published_.set_retained_log_bytes(progress.retained_log->bytes);
    published_.set_usual_log_bytes(progress.retained_log->usual_bytes);
  }
  if (!progress.left) return;
  published_.set_input_left(*progress.left);
  published_.set_input_size(std::max(published_.input_size(), *progress.left));
}

void SourceMeter::NoteBadRecord(std::string description) {
  const std::lock_guard lock(mutex_);
  published_.set_first_bad_record(std::move(description));
}

void SourceMeter::AddTo(pb::NodeMetrics& metrics) const {
  const std::lock_guard lock(mutex_);
  metrics.MergeFrom(published_);
}

}  // namespace millrace
