#include "client/api/connection.h"

namespace millrace::inline v1 {
namespace {

// A job outlives a restart of its job manager, and so does a wait for it.
JobInfo Ask(detail::Connection& connection, const std::string& id) {
  constexpr Millis kLongestOutage = 1min;
  std::optional<JobInfo> job;
  for (const SteadyTime deadline = SteadyTime::Now() + kLongestOutage; !job;) {
    connection.WithEngine([&](Engine& engine) {
      try {
        job = engine.AwaitJob(id);
      } catch (const Error& error) {
        if (error.fault() != Fault::kTransient || SteadyTime::Now() > deadline) throw;
      }
    });
  }
  return *job;
}

JobState StateOf(const JobInfo& job) {
  if (!HasEnded(job.status)) return JobState::kRunning;
  return job.status == JobStatus::kFinished ? JobState::kFinished
         : job.status == JobStatus::kFailed ? JobState::kFailed
                                            : JobState::kCanceled;
}

}  // namespace

JobState JobHandle::State() const { return StateOf(Ask(*connection_, id_)); }

JobState JobHandle::Await() const {
  JobInfo job;
  while (!HasEnded(job.status)) job = Ask(*connection_, id_);
  if (job.status == JobStatus::kFailed) throw TableException(Describe(job.failures.back().error));
  return StateOf(job);
}

void JobHandle::Cancel() const {
  constexpr Millis kTimeForLastCheckpoint = 5s;
  // Part of a bounded result must not be published, since it would look like the whole.
  connection_->WithEngine([&](Engine& engine) { engine.CancelJob(id_, bounded_ ? 0ms : kTimeForLastCheckpoint); });
  while (State() == JobState::kRunning) continue;
}

}  // namespace millrace::inline v1
