#include "jobmanager/store/takeover.h"

#include <algorithm>
#include <iterator>
#include <set>

#include "core/log.h"
#include "core/process/parallel.h"
#include "io/mount_guard.h"
#include "jobmanager/job/job_ending.h"

namespace millrace {
namespace {

constexpr size_t kJobsInheritedAtOnce = 16;

// Nobody was told of a job that has a manifest but was neither stored nor started.
bool IsDisposable(const std::string& folder, FileSystem& files) {
  const std::optional<pb::Manifest> manifest = ManifestLog(files, folder).ReadNewest();
  // Flink names its folders as we do.
  if (!manifest) return files.Stat(folder + kOwnFolderMark).has_value();
  return manifest->execution().is_disposable() || (manifest->attempt() == 0 && manifest->execution().outcome().empty());
}

void RemoveLeftovers(const JobStore& store, const std::string& directory, const std::set<std::string>& spared,
                     FileSystem& files) {
  const std::vector<FileInfo> folders = files.List(directory);
  // What a later term has submitted would look like a leftover.
  store.RequireTerm();
  for (const FileInfo& folder : folders) {
    const std::string id(FileName(folder.path));
    const bool is_job_id =
        id.size() == RandomId().size() && id.find_first_not_of("0123456789abcdef") == std::string::npos;
    try {
      if (!folder.is_directory || !is_job_id || spared.contains(id)) continue;
      if (IsDisposable(folder.path, files)) files.Remove(folder.path);
    } catch (const Error& error) {
      log::Warning("{} is left as it is: {}", folder.path, error.what());
    }
  }
}

bool HasManifest(const pb::StoredJob& job, FileSystem& files) {
  return ManifestLog(files, job.checkpoint_directory()).ReadNewest().has_value();
}

// The folders of release 0.1.0 have no mark.
void MarkIfUnmarked(const pb::StoredJob& job, MountGuard& guarded, FileSystem& files) {
  if (!guarded.IsPresent() && HasManifest(job, files)) guarded.Mark();
}

void FinishCleanUp(const pb::StoredJob& job, const pb::StoredOutcome& outcome, const JobStore& store, FileSystem& files,
                   Inheritance& inheritance) try {
  MountGuard guarded(files, job.checkpoint_directory());
  MarkIfUnmarked(job, guarded, files);
  if (!guarded.IsPresent() || files.List(job.checkpoint_directory()).empty()) {
    // The last job manager had begun to delete the folder.
    RemoveCheckpoints(job.checkpoint_directory(), files);
    store.Remove(job.id());
  } else if (const auto retained = CleanUpAfter(job, outcome, &store, guarded)) {
    inheritance.retained[job.id()] = *retained;
  }
} catch (const Error& error) {
  log::Warning("the next job manager is left to clean up after job {}: {}", job.id(), error.what());
}

void Inherit(const pb::StoredJob& job, const std::vector<pb::StoredOutcome>& outcomes, const JobStore& store,
             FileSystem& files, Inheritance& inheritance) {
  const auto outcome = std::ranges::find(outcomes, job.id(), &pb::StoredOutcome::id);
  if (outcome != outcomes.end()) return FinishCleanUp(job, *outcome, store, files, inheritance);
  if (!MountGuard(files, job.checkpoint_directory()).IsPresent() && !HasManifest(job, files)) {
    return inheritance.jobs.push_back({job, std::nullopt});
  }
  pb::Manifest newest = TakeOverCheckpoints(job, store.term(), files);
  if (newest.execution().outcome().empty()) return inheritance.jobs.push_back({job, std::move(newest)});
  const Error unknown(Fault::kEnvironment,
                      "its job manager was lost before it had stored the cause; see that one's log");
  pb::StoredOutcome& found =
      inheritance.outcomes.emplace_back(OutcomeOf(job, JobStatusNamed(newest.execution().outcome()), unknown));
  *found.mutable_history() = newest.execution().history();
  found.set_has_own_checkpoint(newest.checkpoint_id() > job.first_checkpoint());
  store.End(found);
  FinishCleanUp(job, inheritance.outcomes.back(), store, files, inheritance);
}

}  // namespace

pb::Manifest TakeOverCheckpoints(const pb::StoredJob& job, const Term& term, FileSystem& files) {
  MountGuard guarded(files, job.checkpoint_directory());
  MarkIfUnmarked(job, guarded, files);
  return RecoveryPoint(guarded, job.checkpoint_directory(), term).Amend([](pb::Manifest&) {});
}

Inheritance TakeOver(const JobStore& store, const std::string& data_directory, FileSystem& files) {
  JobStore::Content content = store.Load();
  Inheritance inheritance{.outcomes = std::move(content.outcomes), .upgrades = std::move(content.upgrades)};
  std::set<std::string> spared;
  for (const pb::StoredRetention& retention : content.retentions) {
    inheritance.retained[retention.job_id()] = {retention.checkpoint_directory(), WallTime(retention.expires_millis())};
    spared.insert(retention.job_id());
  }
  std::vector<Inheritance> of_jobs(content.jobs.size());
  ForEachInParallel(content.jobs.size(), kJobsInheritedAtOnce, [&](size_t place) {
    const pb::StoredJob& job = content.jobs[place];
    try {
      Inherit(job, inheritance.outcomes, store, files, of_jobs[place]);
    } catch (const Error& error) {
      if (error.fault() == Fault::kTransient) throw;
      // The job stays in the store, so that it resumes once the file has been put back.
      log::Warning("job {} cannot be resumed: {}", job.id(), Describe(error));
      of_jobs[place].outcomes.push_back(OutcomeOf(job, JobStatus::kFailed, error));
      of_jobs[place].outcomes.back().set_has_own_checkpoint(true);
    }
  });
  for (const pb::StoredJob& job : content.jobs) spared.insert(job.id());
  for (Inheritance& each : of_jobs) {
    std::ranges::move(each.jobs, std::back_inserter(inheritance.jobs));
    std::ranges::move(each.outcomes, std::back_inserter(inheritance.outcomes));
    for (const auto& [id, retained] : each.retained) inheritance.retained[id] = retained;
  }
  for (const pb::StoredOutcome& outcome : inheritance.outcomes) {
    if (JobStatusNamed(outcome.status()) == JobStatus::kFailed) spared.insert(outcome.id());
  }
  RemoveLeftovers(store, data_directory + "/checkpoints", spared, files);
  return inheritance;
}

}  // namespace millrace
