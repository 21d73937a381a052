#include "jobmanager/takeover.h"

#include <set>

#include "core/log.h"
#include "jobmanager/job_ending.h"
#include "jobmanager/savepoints.h"

namespace millrace {
namespace {

// Nobody was told of a job that has a manifest but was neither stored nor started.
bool IsDisposable(const std::string& folder, FileSystem& files) {
  const std::optional<pb::Manifest> manifest = ManifestLog(files, folder).ReadNewest();
  // Flink names its folders as we do.
  if (!manifest) return files.Stat(folder + kOwnFolderMark).has_value();
  return manifest->tenure().is_disposable() || (manifest->attempt() == 0 && manifest->tenure().outcome().empty());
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

void Inherit(const pb::StoredJob& job, const JobStore& store, FileSystem& files, Inheritance& inheritance) {
  if (const auto outcome = std::ranges::find(inheritance.outcomes, job.id(), &pb::StoredOutcome::id);
      outcome != inheritance.outcomes.end()) {
    return CleanUpAfter(job, JobStatusNamed(outcome->status()), &store, files);
  }
  pb::Manifest newest = RecoveryPoint(files, job.checkpoint_directory(), store.term()).Amend([](pb::Manifest&) {});
  if (newest.tenure().outcome().empty()) return inheritance.jobs.push_back({job, std::move(newest)});
  const JobStatus status = JobStatusNamed(newest.tenure().outcome());
  const Error unknown(Fault::kEnvironment,
                      "its job manager was lost before it had stored the cause; see that one's log");
  store.End(inheritance.outcomes.emplace_back(OutcomeOf(job, status, unknown)));
  CleanUpAfter(job, status, &store, files);
}

}  // namespace

Inheritance TakeOver(const JobStore& store, const std::string& data_directory, FileSystem& files) {
  JobStore::Content content = store.Load();
  Inheritance inheritance{.outcomes = std::move(content.outcomes)};
  std::set<std::string> spared;
  for (const pb::StoredJob& job : content.jobs) {
    spared.insert(job.id());
    try {
      Inherit(job, store, files, inheritance);
    } catch (const Error& error) {
      if (error.fault() == Fault::kTransient) throw;
      // The job stays in the store, so that it resumes once the file has been put back.
      log::Warning("job {} cannot be resumed: {}", job.id(), Describe(error));
      inheritance.outcomes.push_back(OutcomeOf(job, JobStatus::kFailed, error));
    }
  }
  for (const pb::StoredOutcome& outcome : inheritance.outcomes) {
    if (JobStatusNamed(outcome.status()) == JobStatus::kFailed) spared.insert(outcome.id());
  }
  RemoveLeftovers(store, data_directory + "/checkpoints", spared, files);
  return inheritance;
}

}  // namespace millrace
