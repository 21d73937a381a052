#pragma once

#include <functional>
#include <optional>
#include <string>

#include "jobmanager/job/savepoints.h"
#include "jobmanager/job_manager.h"

// How an upgrade waits for jobs, stops them and finds their state. Each call may take long.
namespace millrace {

// Thrown by every wait once the job manager is suspended. The next one carries the upgrade on.
struct UpgradeInterrupted {};

// Waits a moment, or until the job ends. Throws Error if the job manager does not know the job.
JobInfo WatchJob(JobManager& manager, const std::string& job_id, Millis pause = 10ms);

// Has the job take a checkpoint that begins after this call, and gives its manifest. Nothing if the job is not running,
// or stops running meanwhile, so all that it was told before the call is in the checkpoint.
std::optional<pb::Manifest> TakeCheckpoint(JobManager& manager, const std::string& job_id);

// The savepoint or the checkpoint from which another job goes on where this ended one has left off. Throws if it has
// left none.
std::string ResumePointOf(const JobInfo& job);

// The newest checkpoint of a job that is running, or the resume point of one that has ended.
pb::Manifest NewestStateOf(JobManager& manager, const std::string& job_id);

// Stops the job with a savepoint unless it has ended, and returns its resume point. A job that keeps restarting, and so
// can take no savepoint, is cancelled if that keeps its checkpoint. After an error the job is still running.
std::string StopForUpgrade(JobManager& manager, const std::string& job_id);

void CancelAndWait(JobManager& manager, const std::string& job_id);

// A job that fails on its first rows should do so before it is asked for a checkpoint.
constexpr Millis kTrialRun = 2s;
constexpr uint64_t kMostRestartsOnTrial = 3;

// Watches the first moments of a job, and throws if it fails in them. It waits only briefly for slots.
void AwaitGoodStart(JobManager& manager, const std::string& job_id, const std::function<bool()>& is_wanted);

}  // namespace millrace
