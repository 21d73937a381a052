// A job that cannot start, keeps restarting, or gets no checkpoint through.

#include <fmt/format.h>

#include <algorithm>

#include "core/settings/job_settings.h"
#include "jobmanager/monitor/diagnosis.h"
#include "jobmanager/monitor/wording.h"
#include "proto/convert.h"

namespace millrace {
namespace {

using Status = CheckpointAttempt::Status;

bool ReportFailedCheckpoints(Examination& examination) {
  const CheckpointAttempt* latest = nullptr;
  size_t in_a_row = 0;
  for (const CheckpointAttempt& attempt : examination.job.checkpoint_history) {
    if (attempt.status == Status::kInProgress) continue;
    in_a_row = attempt.status == Status::kFailed ? in_a_row + 1 : 0;
    latest = &attempt;
  }
  if (in_a_row == 0) return false;
  examination.Report(
      "failing-checkpoint", std::nullopt,
      fmt::format("{} failed, and none has completed since: {}",
                  in_a_row == 1 ? "a checkpoint has" : fmt::format("{} checkpoints in a row have", in_a_row),
                  latest->failure),
      fmt::format("until one completes, each restart repeats the work since the last, and exactly-once output is held "
                  "back; check the sinks, and that every process can write to {}",
                  examination.job.checkpoint_directory));
  return true;
}

void ReportRestarts(Examination& examination) {
  const JobInfo& job = examination.job;
  const WallTime last_progress = job.last_checkpoint ? job.last_checkpoint->completed : WallTime();
  const auto failures = std::ranges::count_if(
      job.failures, [&](const JobInfo::Failure& failure) { return failure.time >= last_progress; });
  if (failures < (job.status == JobStatus::kRestarting ? 1 : 2)) return;
  const ErrorDetails& cause = job.failures.back().error.details();
  examination.Report("restarting", std::nullopt,
                     fmt::format("the job {}: {}", failures == 1 ? "is restarting" : "keeps restarting", cause.message),
                     cause.hint);
}

void ReportSlowCheckpoint(Examination& examination) {
  const JobInfo& job = examination.job;
  if (job.checkpoint_history.empty() || job.checkpoint_history.back().status != Status::kInProgress) return;
  const CheckpointAttempt& pending = job.checkpoint_history.back();
  const Settings settings = FromProto(examination.evidence.graph.settings());
  const Millis taken = examination.now - pending.triggered;
  const Millis usual = job.last_checkpoint ? job.last_checkpoint->duration : 0ms;
  if (taken < std::max({examination.evidence.delay, settings.Get(setting::kCheckpointInterval), 3 * usual})) return;

  // Barriers pass the stages in order, so the first that is missing holds up the others. Its last node is the one
  // that waits for a sink or for the next stage.
  const std::vector<uint32_t>& waiting = examination.evidence.unacknowledged;
  const auto stage = std::ranges::find_if(waiting, [](uint32_t tasks) { return tasks > 0; }) - waiting.begin();
  std::optional<uint32_t> late;
  for (uint32_t node = 0; node < job.nodes.size(); ++node) {
    if (job.nodes[node].stage == stage) late = node;
  }
  examination.Report(
      "slow-checkpoint", late,
      fmt::format("checkpoint {} has been under way for {}, and waits for {}", pending.id, DurationText(taken),
                  late ? examination.NameOf(*late) : "its manifest to be written to " + job.checkpoint_directory),
      fmt::format("a stalled sink, backpressure or slow storage can cause this; the checkpoint fails once "
                  "'execution.checkpointing.timeout' ({}) has passed",
                  settings.Text(setting::kCheckpointTimeout.key)));
}

}  // namespace

void ExamineLifecycle(Examination& examination) {
  if (!examination.job.waiting_for.empty()) {
    examination.Report("too-few-slots", std::nullopt,
                       "the job cannot start, and waits for " + examination.job.waiting_for,
                       "start another task manager, cancel another job, or lower 'parallelism.default'");
  }
  if (!ReportFailedCheckpoints(examination)) ReportRestarts(examination);
  if (examination.job.status == JobStatus::kRunning) ReportSlowCheckpoint(examination);
}

}  // namespace millrace
