#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/process/process_usage.h"
#include "core/settings/settings.h"
#include "io/storage.h"
#include "jobmanager/job/job_status.h"

namespace millrace {

class ResultBuffer;
class Upgrades;
struct LiveJob;
struct SavedState;
struct StateFate;
struct WorkerLink;
namespace pb {
class Cue;
class Hello;
class JobGraph;
class WorkerMessage;
}  // namespace pb

struct JobManagerOptions {
  std::string data_directory;  // As StoragePath gives it.
  bool is_cluster = false;     // If so, INSERT jobs are stored, and resumed by the next job manager.
  Settings settings;
  FileSystem* files = &Storage();
  // Called from any thread on finding that a later job manager has taken over. This one can commit nothing any more.
  std::function<void(const Error&)> on_deposed;
};

// Where a job comes from.
struct Submitter {
  std::string session;
  bool is_script = false;  // The session runs one script, so no statement of it is an edit of another.
};

// How the running job of a name differs from a statement.
struct NameComparison {
  std::string job_id;
  std::vector<std::string> differences;  // In words. None if it runs the statement.
};

// By node, the positions at which sources start.
using StartPositions = std::map<std::string, std::string>;

struct WorkerInfo {
  std::string id;
  std::string exchange_address;
  uint32_t slots = 0;
  uint32_t free_slots = 0;
  Millis silent_for = 0ms;
  ProcessUsage usage;
  uint64_t budget_bytes = 0;
};

// Runs jobs on the task managers that register with it. Safe from any thread.
class JobManager {
 public:
  // Resumes the stored jobs.
  explicit JobManager(JobManagerOptions options);
  // Leaves the stored jobs for the next job manager. Requires that no other call is under way.
  ~JobManager();

  // Freezes every job as it is, so that the task managers' leaving does not count as a failure.
  void Suspend();
  bool IsSuspended();

  // For all that lies in the data directory. It fails while the directory's volume is away.
  FileSystem& files();

  struct Submitted {
    std::string job_id;
    std::shared_ptr<ResultBuffer> results;  // For a query. It must not outlive the job manager.
    bool was_running = false;
  };
  // Returns once the job's starting point is fixed and stored. Throws if a source or a sink cannot be reached.
  // On a cluster, an INSERT with a pipeline.name starts only once: see NamedJobs. `earlier_plans` are other
  // plans of the same statement, which a job of that name may be running.
  Submitted Submit(const pb::JobGraph& graph, std::span<const pb::JobGraph* const> earlier_plans,
                   const Submitter& submitter);
  // What Submit would do with the state that the job starts from.
  std::vector<StateFate> Preview(const pb::JobGraph& graph);
  // Does not wait. With a grace, a last checkpoint may take that long. Returns false for an unknown job.
  bool Cancel(const std::string& job_id, Millis grace = 0ms);

  // Does not wait. Returns the id under which the job's info tells how it went.
  std::string StartSavepoint(const std::string& job_id, SavepointRequest request);
  // Does not wait. Throws if the job cannot run at that parallelism.
  void Rescale(const std::string& job_id, uint32_t parallelism);
  // Whether the job runs at that parallelism. Throws if it is not on its way there either.
  bool IsRescaled(const std::string& job_id, uint32_t parallelism);
  // Forgets a job that has ended. Throws for one that has not.
  void Dismiss(const std::string& job_id);

  // The newest checkpoint of the job with that name, id or start of an id. Its files are kept while the job `reader`
  // runs, which may be about to be submitted, and that reader is given the same checkpoint each time.
  SavedState LendCheckpoint(const std::string& job, const std::string& reader);

  // Throws unless this is the job manager of a cluster.
  Upgrades& upgrades();

  // The calls from here to CancelUnlessCheckpointed are for upgrades.
  // `plans` are those of one statement. Throws if several running jobs have its name.
  std::optional<NameComparison> CompareWithNamed(std::span<const pb::JobGraph* const> plans);
  // Does nothing if the job exists.
  void SubmitForUpgrade(const std::string& job_id, const pb::JobGraph& graph, const StartPositions& positions);
  std::optional<LiveJob> Inspect(const std::string& job_id);
  // Nothing unless the job is running.
  std::optional<CheckpointRequest> RequestCheckpoint(const std::string& job_id);
  void SendCue(const std::string& job_id, const pb::Cue& cue);
  void CancelUnlessCheckpointed(const std::string& job_id);

  // Waits up to `max_wait` for the job to end.
  std::optional<JobInfo> FindJob(const std::string& job_id, Millis max_wait = 0ms);
  // In the order of their submission.
  std::vector<JobInfo> ListJobs();
  std::vector<WorkerInfo> ListWorkers();

  // A piece of a jar or a Python file that a job names. It is empty at the end of the file.
  std::string ReadCode(const std::string& digest, uint64_t offset);

  // Returns the membership that later calls name, or throws if the worker cannot join.
  uint64_t AddWorker(pb::Hello hello, WorkerLink link);
  void HandleMessage(uint64_t membership, pb::WorkerMessage message);
  // The link is not used afterwards.
  void RemoveWorker(uint64_t membership, const std::string& reason);

 private:
  class Impl;

  Submitted Start(const std::string& job_id, const pb::JobGraph& graph, const Submitter& submitter,
                  const StartPositions& positions);

  std::unique_ptr<Impl> impl_;
  std::unique_ptr<Upgrades> upgrades_;
};

}  // namespace millrace
