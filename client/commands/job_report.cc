#include "client/commands/job_report.h"

#include <absl/time/time.h>
#include <fmt/format.h>

#include <cmath>

#include "jobmanager/monitor/wording.h"

namespace millrace {
namespace {

std::string Line(std::string_view label, std::string_view text) { return fmt::format("{:<13}{}\n", label, text); }

std::string DescribeCheckpoints(const JobInfo& job) {
  if (job.checkpoint_directory.empty()) return {};
  const std::string failed = job.failed_checkpoints > 0 ? fmt::format(" and {} failed", job.failed_checkpoints) : "";
  std::string text = Line(
      "checkpoints", fmt::format("{} completed{}, in {}", job.completed_checkpoints, failed, job.checkpoint_directory));
  if (const auto& last = job.last_checkpoint) {
    text += Line("latest",
                 fmt::format("checkpoint {} at {}: {} in all, {} new, in {} ms", last->id, TimeText(last->completed),
                             SizeText(last->bytes), SizeText(last->uploaded_bytes), last->duration.count()));
  }
  if (job.restored_checkpoint != CheckpointId())
    text += Line("restored", fmt::format("from checkpoint {}", job.restored_checkpoint));
  return text;
}

std::string DescribeReadings(const SubtaskInfo& subtask) {
  std::string text = fmt::format("{} rows in, {} out", CountText(subtask.rows_in), CountText(subtask.rows_out));
  const double rate = subtask.rows_in > 0 ? subtask.rows_in_per_second : subtask.rows_out_per_second;
  if (rate >= 0.5) text += fmt::format(", {} a second", CountText(std::llround(rate)));
  if (subtask.busy >= 0.005) text += ", busy " + PercentText(subtask.busy);
  if (subtask.backpressured >= 0.005) text += ", backpressured " + PercentText(subtask.backpressured);
  if (subtask.pending_records) text += fmt::format(", {} to read", CountText(*subtask.pending_records, "message"));
  const std::optional<Watermark> watermark =
      subtask.input_watermark ? subtask.input_watermark : subtask.output_watermark;
  if (watermark && watermark != kFinalWatermark) text += ", watermark " + WatermarkText(*watermark);
  if (subtask.bad_records > 0) text += ", " + CountText(subtask.bad_records, "bad record");
  if (subtask.late_rows > 0) text += ", " + CountText(subtask.late_rows, "late row");
  if (subtask.cached_state_bytes > 0)
    text += fmt::format(", {} of state in memory", SizeText(subtask.cached_state_bytes));
  if (subtask.disk_state_bytes > 0) text += fmt::format(", {} on disk", SizeText(subtask.disk_state_bytes));
  return text;
}

// One or two lines that say whether the job is well.
std::string Summary(const JobInfo& job) {
  SubtaskInfo all;
  for (const NodeInfo& node : job.nodes) {
    const SubtaskInfo total = node.AllAttempts();
    if (node.inputs.empty()) all.rows_in += total.rows_out;
    if (node.inputs.empty()) all.rows_in_per_second += total.rows_out_per_second;
    if (node.is_sink) all.rows_out += total.rows_in;
    if (total.pending_records) all.pending_records = all.pending_records.value_or(0) + *total.pending_records;
    all.bad_records += total.bad_records;
    all.late_rows += total.late_rows;
  }
  std::string text = fmt::format("{} is {}", Sample(job.name), NameOf(job.status));
  if (HasEnded(job.status)) all.pending_records.reset();
  if (!job.nodes.empty()) text += ": " + DescribeReadings(all);
  if (job.restarts > 0) text += ", " + CountText(job.restarts, "restart");
  if (job.status == JobStatus::kFailed) {
    text += fmt::format("\n{}", Sample(job.failures.back().error.what(), 200));
  } else if (!job.diagnoses.empty()) {
    text += "\n" + job.diagnoses.front().message;
  }
  return text + "\n\n";
}

std::string DescribeNode(const NodeInfo& node) {
  std::string text = node.label + "\n";
  for (size_t index = 0; index < node.subtasks.size(); ++index) {
    const SubtaskInfo& subtask = node.subtasks[index];
    if (subtask.worker.empty()) continue;
    text +=
        fmt::format("  {}/{} on {}: {}\n", index + 1, node.subtasks.size(), subtask.worker, DescribeReadings(subtask));
  }
  return text;
}

}  // namespace

std::string TimeText(WallTime time) {
  return absl::FormatTime("%Y-%m-%d %H:%M:%S", absl::FromUnixMillis(time.millis()), absl::LocalTimeZone());
}

std::string RetentionText(const RetainedCheckpoint& retained) {
  return fmt::format("in {} until {}", retained.directory,
                     retained.expires ? TimeText(*retained.expires) : "you delete it");
}

std::string JobReport(const JobInfo& job) {
  std::string text =
      Summary(job) + Line("job", job.id) + Line("name", Sample(job.name)) + Line("status", NameOf(job.status));
  text += Line("submitted", TimeText(job.submitted));
  if (HasEnded(job.status)) text += Line("ended", TimeText(job.ended));
  if (job.attempt > 0) text += Line("attempt", std::to_string(job.attempt));
  text += DescribeCheckpoints(job);
  if (job.retained_checkpoint)
    text += Line("retained", "the last checkpoint, " + RetentionText(*job.retained_checkpoint));
  for (const JobInfo::SavepointInfo& savepoint : job.savepoints) {
    if (!savepoint.path.empty()) text += Line("savepoint", savepoint.path);
  }
  for (const JobInfo::Failure& failure : job.failures) {
    text += Line("failure", fmt::format("{}: {}", TimeText(failure.time), Describe(failure.error)));
  }
  for (const Diagnosis& diagnosis : job.diagnoses) {
    text += "\n" + Line("diagnosis", diagnosis.message);
    if (!diagnosis.hint.empty()) text += Line("hint", diagnosis.hint);
  }
  if (!job.nodes.empty()) text += '\n';
  for (const NodeInfo& node : job.nodes) text += DescribeNode(node);
  return text;
}

}  // namespace millrace
