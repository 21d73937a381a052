#include "jobmanager/monitor/metrics.h"

#include <algorithm>

namespace millrace {
namespace {

using Value = std::optional<double>;

Value ValueOf(uint64_t count) { return count; }
Value ValueOf(CheckpointId id) { return id.number(); }
Value ValueOf(Millis duration) { return duration.count(); }
template <typename T>
Value ValueOf(const std::optional<T>& reading) {
  return reading ? ValueOf(*reading) : std::nullopt;
}

Value TimeIn(const JobInfo& job, JobStatus status) {
  return job.status == status ? (WallTime::Now() - job.status_since).count() : 0;
}

Value WhenLastCheckpointCompleted(const JobInfo& job) {
  return job.last_checkpoint ? Value(job.last_checkpoint->completed.millis()) : std::nullopt;
}

template <auto kMember>
Value OfLastCheckpoint(const JobInfo& job) {
  return job.last_checkpoint ? ValueOf((*job.last_checkpoint).*kMember) : std::nullopt;
}

template <auto kMember>
Value OfJob(const JobInfo& job) {
  return job.*kMember;
}

template <auto kMember>
Value OfTask(const SubtaskInfo& task) {
  return task.*kMember;
}

template <auto kMember>
Value OfOperator(const OperatorReadings& readings) {
  return ValueOf(readings.subtask.*kMember);
}

// As in Flink, what a source reads counts as its input, and what a sink writes as its output.
template <auto kIn, auto kOut>
Value InputOf(const OperatorReadings& readings) {
  return readings.subtask.*(readings.node.inputs.empty() ? kOut : kIn);
}

template <auto kIn, auto kOut>
Value OutputOf(const OperatorReadings& readings) {
  return readings.subtask.*(readings.node.is_sink ? kIn : kOut);
}

Value EventTime(std::optional<Watermark> watermark) {
  return watermark && watermark != kFinalWatermark ? Value(watermark->millis()) : Value();
}

Value WatermarkLag(const OperatorReadings& readings) {
  const Value watermark = EventTime(readings.subtask.output_watermark);
  return watermark && readings.node.inputs.empty() ? Value(static_cast<double>(WallTime::Now().millis()) - *watermark)
                                                   : Value();
}

Value GreatestLag(const OperatorReadings& readings) {
  std::optional<uint64_t> greatest;
  for (const PartitionInfo& partition : readings.subtask.partitions)
    greatest = std::max(greatest, partition.pending_records);
  return greatest;
}

using Checkpoint = JobInfo::CheckpointInfo;

constexpr Metric<JobInfo> kJobMetrics[] = {
    {"uptime", "Milliseconds since the job last began to run, or 0.",
     [](const JobInfo& job) { return TimeIn(job, JobStatus::kRunning); }},
    {"runningTime", "The same as uptime.", [](const JobInfo& job) { return TimeIn(job, JobStatus::kRunning); }},
    {"restartingTime", "Milliseconds for which the job has been restarting, or 0.",
     [](const JobInfo& job) { return TimeIn(job, JobStatus::kRestarting); }},
    {"numRestarts", "Restarts after a failure.", OfJob<&JobInfo::restarts>},
    {"numberOfCompletedCheckpoints", "Checkpoints that completed.", OfJob<&JobInfo::completed_checkpoints>},
    {"numberOfFailedCheckpoints", "Checkpoints that failed.", OfJob<&JobInfo::failed_checkpoints>},
    {"numberOfInProgressCheckpoints", "Checkpoints under way.",
     [](const JobInfo& job) -> Value { return CheckpointsInProgress(job); }},
    {"totalNumberOfCheckpoints", "Checkpoints that have begun.",
     [](const JobInfo& job) -> Value {
       return job.completed_checkpoints + job.failed_checkpoints + CheckpointsInProgress(job);
     }},
    {"lastCheckpointDuration", "Milliseconds that the last checkpoint took.", OfLastCheckpoint<&Checkpoint::duration>},
    {"lastCheckpointSize", "Bytes that the last checkpoint added.", OfLastCheckpoint<&Checkpoint::uploaded_bytes>},
    {"lastCheckpointFullSize", "Bytes that the last checkpoint holds.", OfLastCheckpoint<&Checkpoint::bytes>},
    {"lastCompletedCheckpointId", "The last checkpoint's number.", OfLastCheckpoint<&Checkpoint::id>},
    {"lastCheckpointCompletedTimestamp", "When the last checkpoint completed, in milliseconds since 1970.",
     WhenLastCheckpointCompleted},
};

constexpr Metric<SubtaskInfo> kTaskMetrics[] = {
    {"numRecordsIn", "Rows that have entered the task.", OfTask<&SubtaskInfo::rows_in>},
    {"numRecordsOut", "Rows that have left the task.", OfTask<&SubtaskInfo::rows_out>},
    {"numRecordsInPerSecond", "Rows a second that enter the task.", OfTask<&SubtaskInfo::rows_in_per_second>},
    {"numRecordsOutPerSecond", "Rows a second that leave the task.", OfTask<&SubtaskInfo::rows_out_per_second>},
    {"busyTimeMsPerSecond", "Milliseconds of each second spent working.",
     [](const SubtaskInfo& task) -> Value { return 1000 * task.busy; }},
    {"backPressuredTimeMsPerSecond", "Milliseconds of each second spent waiting for the next task.",
     [](const SubtaskInfo& task) -> Value { return 1000 * task.backpressured; }},
    {"idleTimeMsPerSecond", "Milliseconds of each second spent waiting for input.",
     [](const SubtaskInfo& task) -> Value { return 1000 * std::max(0.0, 1 - task.busy - task.backpressured); }},
    {"isBackPressured", "1 if the task mostly waits for the next one.",
     [](const SubtaskInfo& task) -> Value { return task.backpressured > 0.5; }},
    {"currentInputWatermark", "The task's watermark, in milliseconds since 1970.",
     [](const SubtaskInfo& task) { return EventTime(task.input_watermark); }},
};

constexpr Metric<OperatorReadings> kOperatorMetrics[] = {
    {"numRecordsIn", "Rows that the operator has taken.", InputOf<&SubtaskInfo::rows_in, &SubtaskInfo::rows_out>},
    {"numRecordsOut", "Rows that the operator has emitted.", OutputOf<&SubtaskInfo::rows_in, &SubtaskInfo::rows_out>},
    {"numRecordsInPerSecond", "Rows a second that the operator takes.",
     InputOf<&SubtaskInfo::rows_in_per_second, &SubtaskInfo::rows_out_per_second>},
    {"numRecordsOutPerSecond", "Rows a second that the operator emits.",
     OutputOf<&SubtaskInfo::rows_in_per_second, &SubtaskInfo::rows_out_per_second>},
    {"numLateRecordsDropped", "Rows dropped for coming behind the watermark.", OfOperator<&SubtaskInfo::late_rows>},
    {"numRecordsInErrors", "Records that the source could not decode.",
     [](const OperatorReadings& readings) {
       return readings.node.inputs.empty() ? Value(readings.subtask.bad_records) : Value();
     }},
    {"currentInputWatermark", "The operator's watermark, in milliseconds since 1970.",
     [](const OperatorReadings& readings) { return EventTime(readings.subtask.input_watermark); }},
    {"currentOutputWatermark", "The watermark that it has passed on, in milliseconds since 1970.",
     [](const OperatorReadings& readings) { return EventTime(readings.subtask.output_watermark); }},
    {"watermarkLag", "Milliseconds by which the source's watermark is behind the clock.", WatermarkLag},
    {"sourceIdleTime", "Milliseconds since the source last gave a row.", OfOperator<&SubtaskInfo::silent_for>},
    {"pendingRecords", "Messages that the source has yet to read.", OfOperator<&SubtaskInfo::pending_records>},
    {"KafkaSourceReader_KafkaConsumer_records_lag_max", "The most messages yet to read in one partition.", GreatestLag},
    {"KafkaSourceReader_KafkaConsumer_records_consumed_rate", "Rows a second that are read from Kafka.",
     [](const OperatorReadings& readings) {
       return readings.subtask.partitions.empty() ? Value() : Value(readings.subtask.rows_out_per_second);
     }},
};

bool SendsToOtherStage(const JobInfo& job, size_t node) {
  return std::ranges::any_of(job.nodes, [&](const NodeInfo& reader) {
    return reader.stage != job.nodes[node].stage &&
           std::ranges::any_of(reader.inputs, [&](const NodeInfo::Input& input) { return input.node == node; });
  });
}

}  // namespace

uint64_t CheckpointsInProgress(const JobInfo& job) {
  return std::ranges::count(job.checkpoint_history, CheckpointAttempt::Status::kInProgress, &CheckpointAttempt::status);
}

SubtaskInfo TaskReadings(const JobInfo& job, uint32_t stage, uint32_t subtask) {
  SubtaskInfo task;
  for (size_t index = 0; index < job.nodes.size(); ++index) {
    const NodeInfo& node = job.nodes[index];
    if (node.stage != stage) continue;
    const SubtaskInfo& own = node.subtasks[subtask];
    task.worker = own.worker;
    task.busy = std::min(1.0, task.busy + own.busy);
    task.backpressured = std::min(1.0, task.backpressured + own.backpressured);
    const bool is_source = node.inputs.empty();
    if (is_source || job.nodes[node.inputs[0].node].stage != stage) {
      task.rows_in += is_source ? own.rows_out : own.rows_in;
      task.rows_in_per_second += is_source ? own.rows_out_per_second : own.rows_in_per_second;
      if (!task.input_watermark || own.input_watermark < task.input_watermark)
        task.input_watermark = own.input_watermark;
    }
    if (node.is_sink || SendsToOtherStage(job, index)) {
      task.rows_out += node.is_sink ? own.rows_in : own.rows_out;
      task.rows_out_per_second += node.is_sink ? own.rows_in_per_second : own.rows_out_per_second;
    }
  }
  return task;
}

std::span<const Metric<JobInfo>> JobMetrics() { return kJobMetrics; }
std::span<const Metric<SubtaskInfo>> TaskMetrics() { return kTaskMetrics; }
std::span<const Metric<OperatorReadings>> OperatorMetrics() { return kOperatorMetrics; }

}  // namespace millrace
