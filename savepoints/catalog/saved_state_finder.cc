#include "savepoints/catalog/saved_state_finder.h"

#include <atomic>

#include "io/confinement.h"
#include "jobmanager/job_manager.h"

namespace millrace::savepoints {
namespace {

std::atomic<JobManager*> manager_of_process = nullptr;

}  // namespace

StateOwner StateOwner::Read(connectors::Options& options) {
  StateOwner owner{options.Text("path").value_or(""), options.Text("job").value_or(""), options.Text("edits")};
  if (owner.path.empty() && owner.job.empty())
    connectors::RejectMissingOption("path", "name a savepoint, or a job with 'job'");
  if (!owner.path.empty() && !owner.job.empty()) connectors::RejectOption("job", "cannot be set together with 'path'");
  if (!owner.path.empty()) CheckAllowed(owner.path, PathUse::kRestoreState);
  if (owner.edits) CheckAllowed(*owner.edits, PathUse::kWrite);
  return owner;
}

SavedState StateOwner::Find(const std::string& reader) const {
  if (job.empty()) return ReadSavedState(StoragePath(path), Storage());
  JobManager* manager = manager_of_process;
  if (manager == nullptr) {
    throw Error(Fault::kQuery, "the state of a job can be read only on its cluster", "name a savepoint with 'path'");
  }
  return manager->LendCheckpoint(job, reader);
}

JobStateAccess::JobStateAccess(JobManager& manager) { manager_of_process = &manager; }
JobStateAccess::~JobStateAccess() { manager_of_process = nullptr; }

}  // namespace millrace::savepoints
