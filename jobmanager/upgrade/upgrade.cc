#include "jobmanager/upgrade/upgrade.h"

#include <fmt/format.h>

#include "core/log.h"
#include "core/settings/job_settings.h"
#include "io/retry.h"
#include "jobmanager/upgrade/job_watch.h"
#include "jobmanager/upgrade/rehearsal.h"

namespace millrace {
namespace {

constexpr Millis kPatienceWithOutages = 30s;

class Upgrade {
 public:
  Upgrade(const pb::StoredUpgrade& stored, JobManager& manager, const JobStore& store)
      : stored_(stored), manager_(manager), store_(store) {}

  std::optional<Error> Run() {
    if (Exists(stored_.rollback_id()))
      return Error(Fault::kEnvironment, "the new version did not start, and the old one runs again");
    std::optional<Error> failure;
    try {
      if (!Exists(stored_.new_id())) Start(stored_.new_id(), StartingFrom(stored_.new_graph(), PrepareState()));
      AwaitFirstCheckpoint();
    } catch (const Error& error) {
      if (manager_.IsSuspended()) throw UpgradeInterrupted();
      failure = error;
    }
    if (Rebuilds()) EndRehearsal();
    return failure ? std::optional(RollBack(*failure)) : std::nullopt;
  }

 private:
  bool Rebuilds() const { return !stored_.rehearsal_id().empty(); }
  bool Exists(const std::string& job_id) const { return manager_.FindJob(job_id).has_value(); }

  void Start(const std::string& job_id, const pb::JobGraph& graph, const StartPositions& positions = {}) {
    Retry({.deadline = SteadyTime::Now() + kPatienceWithOutages, .goes_on = [&] { return !manager_.IsSuspended(); }},
          [&] { manager_.SubmitForUpgrade(job_id, graph, positions); });
  }

  // Returns the savepoint that the new job starts from. The old job has then ended.
  std::string PrepareState() {
    if (!Rebuilds()) return StopForUpgrade(manager_, stored_.old_id());

    Rehearsal rehearsal(manager_, stored_.rehearsal_id(), stored_.new_graph());
    if (!Exists(stored_.rehearsal_id())) {
      Start(stored_.rehearsal_id(), rehearsal.graph(),
            rehearsal.StartPositions(NewestStateOf(manager_, stored_.old_id())));
    }
    if (WatchJob(manager_, stored_.rehearsal_id(), 0ms).stopped_at.empty()) {
      if (!store_.IsIrreversible(stored_)) {
        rehearsal.CatchUp(stored_.old_id());
        is_given_up_ =
            stored_.has_old_graph() && WatchJob(manager_, stored_.old_id(), 0ms).status == JobStatus::kCanceled;
        if (is_given_up_) throw Error(Fault::kEnvironment, "the old version has been cancelled");
        StopForUpgrade(manager_, stored_.old_id());
        rehearsal.Reach(NewestStateOf(manager_, stored_.old_id()));
        if (rehearsal.HasUpsertSinks()) store_.MakeIrreversible(stored_);
      }
      if (rehearsal.HasUpsertSinks()) rehearsal.WriteDifferences();
    }
    return rehearsal.Stop();
  }

  // A job that has a checkpoint may have published output, which the old one would repeat. So it stays.
  void AwaitFirstCheckpoint() {
    const std::string& id = stored_.new_id();
    for (JobInfo job = WatchJob(manager_, id, 0ms); !job.has_own_checkpoint; job = WatchJob(manager_, id, 50ms)) {
      if (HasEnded(job.status)) {
        if (!job.failures.empty()) throw Error(job.failures.back().error);
        throw Error(Fault::kEnvironment, fmt::format("job {} is {}", id, NameOf(job.status)));
      }
      if (job.restarts >= kMostRestartsOnTrial && !store_.IsIrreversible(stored_)) {
        manager_.CancelUnlessCheckpointed(id);
      } else if (job.status == JobStatus::kRunning && WallTime::Now() - job.status_since >= kTrialRun) {
        TakeCheckpoint(manager_, id);
      }
    }
  }

  // What a rehearsal leaves is of no use: the new job has its own copy, or has not started.
  void EndRehearsal() try {
    if (!Exists(stored_.rehearsal_id())) return;
    CancelAndWait(manager_, stored_.rehearsal_id());
    const JobInfo job = WatchJob(manager_, stored_.rehearsal_id(), 0ms);
    if (!job.stopped_at.empty() || job.retained_checkpoint) manager_.files().Remove(ResumePointOf(job));
    if (job.status == JobStatus::kFailed) manager_.Dismiss(job.id);
  } catch (const Error& error) {
    log::Warning("the state of the rebuild {} was not deleted: {}", stored_.rehearsal_id(), error.what());
  }

  Error RollBack(const Error& cause) try {
    const auto explained = [&](std::string_view outcome) {
      return Error(cause.fault(), fmt::format("{}: {}", outcome, cause.what()), cause.details().hint);
    };
    const JobInfo old = WatchJob(manager_, stored_.old_id(), 0ms);
    if (!HasEnded(old.status)) return explained("the old version keeps running");
    if (store_.IsIrreversible(stored_)) {
      return explained("no version runs, and the sinks hold rows of the new one, so apply it again with --rebuild");
    }
    if (!stored_.has_old_graph() || is_given_up_) return explained("the new version did not start");
    // The old query's own state fits it, so it needs no consent.
    Start(stored_.rollback_id(), StartingFrom(stored_.old_graph(), ResumePointOf(old)));
    return explained(
        fmt::format("the new version did not start, and the old one runs again as job {}", stored_.rollback_id()));
  } catch (const Error& error) {
    if (manager_.IsSuspended()) throw UpgradeInterrupted();
    return {cause.fault(),
            fmt::format("the new version did not start: {}; nor did the old one: {}", cause.what(), error.what()),
            "apply either again, and it goes on from where the old one was stopped"};
  }

  const pb::StoredUpgrade& stored_;
  JobManager& manager_;
  const JobStore& store_;
  bool is_given_up_ = false;
};

}  // namespace

std::optional<Error> CarryOut(const pb::StoredUpgrade& upgrade, JobManager& manager, const JobStore& store) {
  return Upgrade(upgrade, manager, store).Run();
}

pb::JobGraph StartingFrom(pb::JobGraph graph, const std::string& path) {
  (*graph.mutable_settings())[std::string(setting::kRecoveryPath.key)] = path;
  return graph;
}

}  // namespace millrace
