#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <optional>

#include "core/process/thread_pool.h"
#include "core/process/work_queue.h"
#include "io/mount_guard.h"
#include "jobmanager/job/result_buffer.h"
#include "jobmanager/job/savepoints.h"
#include "jobmanager/job/sink_committers.h"
#include "jobmanager/job/source_coordinators.h"
#include "jobmanager/job/watermark_alignment.h"
#include "jobmanager/lifecycle/job_lifecycle.h"
#include "jobmanager/lifecycle/publication_tracker.h"
#include "jobmanager/monitor/job_monitor.h"
#include "jobmanager/store/checkpoint_sweeper.h"
#include "jobmanager/store/job_store.h"
#include "jobmanager/worker_pool.h"

namespace millrace {

// Carries out what a job's life cycle decides. It is used under the job manager's lock, and writes to storage on a
// thread of its own, in order. Savepoints and the deletion of old checkpoints have other threads, so no commit waits
// for them.
class Job {
 public:
  struct Environment {
    WorkerPool& workers;
    FileSystem& files;
    Term term;
    const JobStore* store;            // Null if the job does not outlive this process.
    std::string savepoint_directory;  // Unless another is named. Empty if there is no lasting place.
    // Runs a function under the job manager's lock.
    std::function<void(const std::function<void()>&)> locked;
  };

  // `newest` is the job's newest manifest, or empty if the life cycle awaits recovery. `results` is null for an INSERT.
  Job(pb::StoredJob definition, pb::Manifest newest, JobLifecycle::Options lifecycle,
      std::shared_ptr<ResultBuffer> results, Environment environment);
  ~Job();

  void Handle(const JobEvent& event);
  void Handle(const std::string& worker, pb::WorkerMessage message);
  // Takes slots if it wants them and there are enough, and acts on deadlines. Returns the next deadline.
  SteadyTime Advance(bool may_take_slots);
  void GiveResultCredit();
  // Returns the request's id. Throws if the job cannot take a savepoint now.
  std::string StartSavepoint(SavepointRequest request);

  // As JobManager's.
  void Rescale(uint32_t parallelism);
  bool IsRescaled(uint32_t parallelism) const;
  // These are as JobManager's too.
  std::optional<CheckpointRequest> RequestCheckpoint();
  void SendCue(const pb::Cue& cue);
  SavedState LendCheckpoint(const std::string& reader);

  // Lets go of the checkpoints of the readers for which it holds.
  void EndLoans(const std::function<bool(const std::string& reader, SteadyTime since)>& has_ended);

  const pb::StoredJob& definition() const { return definition_; }
  const pb::Manifest& newest() const { return newest_; }

  // Whether the worker's local copies of the job's checkpoint files are worth keeping.
  bool MayUseCopiesOn(const std::string& worker) const;

  const JobInfo& info() const { return info_; }
  uint32_t wanted_parallelism() const { return lifecycle_.wanted_parallelism(); }
  bool is_ending() const { return lifecycle_.IsEnding(); }
  // Whether the job has ended and been cleaned up. It may then be destroyed, though not under the lock.
  bool is_done() const { return HasEnded(info_.status); }

 private:
  void Act(const JobAction& action);
  void RecoverOnceReadable();
  void TakeSlots();
  void Claim();
  void Deploy();
  void Trigger(const JobAction& action);
  void ReportFailedCheckpoint(const Error& error);
  void RetryUploads(const JobAction& action);
  pb::Manifest AssembleManifest(CheckpointId id);
  void Commit(const JobAction& action);
  void Complete(const JobAction& action);
  void Stop();
  void CheckSavepointFolder();
  void Drain();
  void WriteSavepoint();
  std::future<pb::WorkerMessage::CopiedFiles> AskForCopies(const WorkerId& worker,
                                                           pb::ManagerMessage::FileCopy request);
  void ReleaseDrainedCheckpoint();
  void ReportSavepoint(const std::optional<Error>& error);
  void StoreOutcome();
  void CleanUp();
  std::optional<RetainedCheckpoint> CleanUpThroughOutage();

  void HandleTaskEvent(pb::WorkerMessage::TaskEvent& event, uint32_t attempt);
  void HandleResults(pb::WorkerMessage::Results& results);
  void HandleCopies(const WorkerId& worker, pb::WorkerMessage::CopiedFiles copied);
  void SweepBefore(uint64_t manifest_number);
  void RecordCheckpoint(const pb::Manifest& manifest);
  void RecordStatus();
  void RecallPast();
  void StoreHistory();
  void RecordFailure(const Error& error);
  pb::ManagerMessage NewMessage() const;
  void SendToReader(pb::ManagerMessage::ToReader content) const;
  void Broadcast(const pb::ManagerMessage& message) const;
  // Runs `write` on the storage thread. Its manifest becomes the newest and `then` follows, or the attempt fails. For a
  // failure that need not end the attempt, `write` throws an event::WriteFailed.
  void InStorage(std::function<pb::Manifest()> write, std::function<JobEvent()> then);

  pb::StoredJob definition_;  // Its graph changes between attempts when the job is rescaled.
  const std::shared_ptr<ResultBuffer> results_;
  const Environment environment_;
  MountGuard files_;  // Guards the job's checkpoint folder.
  JobLifecycle lifecycle_;
  JobInfo info_;
  JobMonitor monitor_{info_, definition_.graph()};
  uint64_t recorded_failures_ = 0;
  pb::Manifest newest_;
  pb::Manifest operators_;  // What each manifest of the current attempt says of the graph.
  std::vector<pb::Hello> slots_;
  std::set<WorkerId> workers_;  // Of the slots.
  std::map<TaskIndex, pb::WorkerMessage::TaskEvent::Acknowledgement> acknowledgements_;
  SourceCoordinators::Snapshots coordinator_snapshots_;  // Of the checkpoint under way.
  std::optional<pb::Manifest> committing_;               // Of the checkpoint under way, once its write has been tried.
  PublicationTracker publication_;
  WatermarkAlignment alignment_;
  SteadyTime triggered_at_;
  CheckpointId last_triggered_;
  bool had_input_ended_at_trigger_ = false;

  struct Savepoint {
    SavepointRequest request;
    bool has_drained = false;
    UploadNames pinned;     // The files of its checkpoint, which later checkpoints must not delete.
    std::string copies_to;  // Its folder, once task managers have been asked to copy.
    std::map<WorkerId, std::promise<pb::WorkerMessage::CopiedFiles>> awaited_copies;
    std::string path;  // Once it is written.
  };
  std::optional<Savepoint> savepoint_;  // The one under way, which is the last of the job's info.

  struct Loan {
    pb::Manifest manifest;
    SteadyTime since;
  };
  std::map<std::string, Loan> loans_;  // By the job that reads the checkpoint.

  SourceCoordinators coordinators_;

  // For the storage thread.
  std::optional<RecoveryPoint> recovery_point_;
  std::optional<SinkCommitters> committers_;  // Of the attempt that was claimed last.
  std::optional<pb::StoredOutcome> stored_outcome_;
  std::atomic<bool> has_outcome_ = false;
  std::atomic<uint32_t> running_attempt_ = 0;  // 0 once it has been told to stop.
  std::atomic<bool> is_closing_ = false;
  CheckpointSweeper sweeper_{files_, definition_.checkpoint_directory()};
  WorkQueue storage_{"job storage"};
  ThreadPool exporter_{"savepoint", 1};  // It posts to the storage thread, and so ends before that.
};

}  // namespace millrace
