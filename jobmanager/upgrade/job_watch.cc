#include "jobmanager/upgrade/job_watch.h"

#include <fmt/format.h>

#include "jobmanager/job/job_ending.h"

namespace millrace {
namespace {

// How long a job may go on refusing savepoints, or failing in them.
constexpr Millis kPatienceWithSavepoints = 15s;

bool KeepsCheckpointIfCancelled(JobManager& manager, const std::string& job_id) {
  const std::optional<LiveJob> job = manager.Inspect(job_id);
  return job && RetentionOf(job->definition, OutcomeOf(job->definition, JobStatus::kCanceled, {}), /*is_stored=*/true);
}

// Returns once the job has ended. Throws if the savepoint is refused or fails.
void StopWithSavepoint(JobManager& manager, const std::string& job_id) {
  const std::string request = manager.StartSavepoint(job_id, {.stops = true});
  for (JobInfo job; !HasEnded(job.status);) {
    job = WatchJob(manager, job_id);
    job.SavepointPath(request);
  }
}

}  // namespace

JobInfo WatchJob(JobManager& manager, const std::string& job_id, Millis pause) {
  std::optional<JobInfo> job = manager.FindJob(job_id, pause);
  if (manager.IsSuspended()) throw UpgradeInterrupted();
  if (!job) throw Error(Fault::kEnvironment, fmt::format("job {} has been dismissed", job_id));
  return *std::move(job);
}

std::optional<pb::Manifest> TakeCheckpoint(JobManager& manager, const std::string& job_id) {
  const std::optional<CheckpointRequest> request = manager.RequestCheckpoint(job_id);
  while (request) {
    const JobInfo job = WatchJob(manager, job_id);
    if (job.status != JobStatus::kRunning || job.attempt != request->attempt) break;
    if (!job.last_checkpoint || job.last_checkpoint->id <= request->last_triggered) continue;
    std::optional<LiveJob> live = manager.Inspect(job_id);
    if (!live) break;
    return std::move(live->newest);
  }
  return std::nullopt;
}

std::string ResumePointOf(const JobInfo& job) {
  if (!job.stopped_at.empty()) return job.stopped_at;
  if (job.retained_checkpoint) return job.retained_checkpoint->directory;
  throw Error(Fault::kEnvironment,
              fmt::format("job {} is {}, and has left no state to go on from", job.id, NameOf(job.status)),
              fmt::format("to start afresh, run `millrace jobs dismiss {}` first", job.id));
}

pb::Manifest NewestStateOf(JobManager& manager, const std::string& job_id) {
  if (std::optional<LiveJob> live = manager.Inspect(job_id); live && live->newest.has_execution())
    return std::move(live->newest);
  const JobInfo job = WatchJob(manager, job_id);
  if (!HasEnded(job.status))
    throw Error(Fault::kTransient, fmt::format("the checkpoint of job {} cannot be read at present", job_id));
  const std::string path = ResumePointOf(job);
  try {
    return ReadSavedState(path, manager.files()).manifest;
  } catch (const Error& error) {
    throw Error(error.fault(), error.what(),
                fmt::format("to start afresh, run `millrace jobs dismiss {}` first", job.id));
  }
}

std::string StopForUpgrade(JobManager& manager, const std::string& job_id) {
  const SteadyTime deadline = SteadyTime::Now() + kPatienceWithSavepoints;
  const JobInfo at_first = WatchJob(manager, job_id, 0ms);
  for (JobInfo job = at_first; !HasEnded(job.status); job = WatchJob(manager, job_id, 100ms)) {
    try {
      StopWithSavepoint(manager, job_id);
    } catch (const Error&) {
      if (SteadyTime::Now() < deadline) continue;
      job = WatchJob(manager, job_id, 0ms);
      const bool is_broken = job.status != JobStatus::kRunning || job.restarts > at_first.restarts + 1;
      if (HasEnded(job.status)) continue;
      if (!is_broken || !KeepsCheckpointIfCancelled(manager, job_id)) throw;
      CancelAndWait(manager, job_id);
    }
  }
  return ResumePointOf(WatchJob(manager, job_id, 0ms));
}

void AwaitGoodStart(JobManager& manager, const std::string& job_id, const std::function<bool()>& is_wanted) {
  constexpr Millis kPatienceWithSlots = 15s;
  for (JobInfo job = WatchJob(manager, job_id, 0ms); is_wanted(); job = WatchJob(manager, job_id, 50ms)) {
    if (job.status == JobStatus::kFailed || job.restarts >= kMostRestartsOnTrial) {
      throw job.failures.back().error.Within(fmt::format("job {} is {}", job_id, NameOf(job.status)));
    }
    const Millis patience = job.status == JobStatus::kRunning ? kTrialRun : kPatienceWithSlots;
    if (HasEnded(job.status) || job.has_own_checkpoint || WallTime::Now() - job.status_since >= patience) return;
  }
}

void CancelAndWait(JobManager& manager, const std::string& job_id) {
  if (!manager.Cancel(job_id)) return;
  while (!HasEnded(WatchJob(manager, job_id, 100ms).status)) continue;
}

}  // namespace millrace
