#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "core/error.h"
#include "jobmanager/job/job_status.h"
#include "jobmanager/lifecycle/checkpoint_coordinator.h"
#include "jobmanager/lifecycle/restart_policy.h"

namespace millrace {

using WorkerId = std::string;
// Numbers a job's savepoints from 1.
using SavepointNumber = SerialId<struct SavepointTag>;

namespace event {
struct TimePassed {};
// The newest manifest of an inherited job has been read at last.
struct Recovered {
  uint32_t last_attempt = 0;
  uint32_t parallelism = 1;
  std::optional<JobStatus> outcome;  // If the last job manager had ended the job.
};
// Enough of them for wanted_parallelism().
struct SlotsGranted {
  std::set<WorkerId> workers;
  size_t tasks = 1;
};
struct Claimed {
  CheckpointId restored;
  uint64_t state_bytes = 0;
};
struct TaskStarted {
  TaskIndex task = 0;
};
struct InputEnded {
  TaskIndex task = 0;
};
// A task is getting on with long work, such as a burst of timers.
struct TaskBusy {
  CheckpointId last_taken;
};
struct Acknowledged {
  TaskIndex task = 0;
  CheckpointId id;
};
struct Committed {
  CheckpointId id;
};
// An upload or the manifest of a checkpoint could not be written, and can be tried again.
struct WriteFailed {
  CheckpointId id;
  uint32_t round = 0;
  Error error;
};
struct Published {
  TaskIndex task = 0;
};
struct Failed {
  Error error;
};
struct WorkerStopped {
  WorkerId worker;
};
struct WorkerLost {
  WorkerId worker;
  std::string reason;
};
// The task manager is shutting down, and waits for its jobs to move.
struct WorkerLeaving {
  WorkerId worker;
};
struct CheckpointWanted {};
struct Rescale {
  uint32_t parallelism = 1;
};
// Ignored while SavepointRefusal() gives a reason.
struct TakeSavepoint {
  bool stops = false;
  bool drains = false;
};
// These two name their savepoint, and not an attempt, since storage may answer after the attempt has ended.
struct SavepointFolderChecked {
  SavepointNumber savepoint;
  std::optional<Error> error;
};
struct SavepointWritten {
  SavepointNumber savepoint;
  std::optional<Error> error;
};
struct Cancel {
  Millis grace = 0ms;  // How long a last checkpoint, which publishes the output so far, may take. 0 for none.
};
}  // namespace event

struct JobEvent {
  std::variant<event::TimePassed, event::Recovered, event::SlotsGranted, event::Claimed, event::TaskStarted,
               event::InputEnded, event::Acknowledged, event::Committed, event::WriteFailed, event::Published,
               event::Failed, event::WorkerStopped, event::WorkerLost, event::WorkerLeaving, event::CheckpointWanted,
               event::Rescale, event::TakeSavepoint, event::SavepointFolderChecked, event::SavepointWritten,
               event::Cancel, event::TaskBusy>
      what;
  std::optional<uint32_t> attempt;  // Given by all that comes from tasks or storage.
};

// Each concerns the life cycle's current attempt.
struct JobAction {
  enum class Kind : uint8_t {
    kClaim,    // Read the newest manifest, and write it again as this attempt's. Answer with Claimed or Failed.
    kDeploy,   // To the granted slots.
    kTrigger,  // Have the sources send barriers.
    kCommit,   // Write the manifest, and run the sinks' committers. Answer with Committed, WriteFailed or Failed.
    kReportFailedCheckpoint,  // The checkpoint under way has failed with `error`, and goes on all the same.
    kRetryUploads,            // Have the tasks whose uploads have failed try again.
    kComplete,                // Tell the tasks, which may now publish.
    kCheckSavepointFolder,    // Answer with SavepointFolderChecked.
    kDrain,                   // Have the sources end as if their input had.
    kWriteSavepoint,          // Copy the newest checkpoint. Answer with SavepointWritten.
    kStop,                    // Every worker answers with WorkerStopped.
    kReleaseSlots,
    // The savepoint is complete, or has failed with `error`. One that stops the job is reported at its end.
    kReportSavepoint,
    kStoreOutcome,
    kCleanUp,  // The last action.
  };

  Kind kind = Kind::kClaim;
  CheckpointId checkpoint;
  bool is_final = false;
  bool pauses = false;         // Sources are to read nothing after this barrier.
  bool closes_output = false;  // Sinks are to keep no file open across it.
  uint32_t round = 0;          // Of kCommit and kRetryUploads.
  std::optional<Error> error;
};

// A job from its submission to its end, as a state machine. No threads, files or clock reads. Events may be repeated,
// and those from an earlier attempt are ignored.
//
// A savepoint, a stop and a rescale each ride on one checkpoint of their own:
//   savepoint   trigger, commit, write in the background
//   stop        check the folder, trigger and pause, commit, write, end
//   drain       check the folder, drain, trigger the final checkpoint, commit, write, end
//   rescale     trigger and pause, commit, start a new attempt; so does a job whose task manager is leaving
// While a savepoint is written in the background, the job takes checkpoints, restarts and moves as usual, and only its
// clean-up waits. But nothing is triggered or started while the savepoint of a stop is written, so the job publishes no
// row that a restore from its savepoint would repeat.
class JobLifecycle {
 public:
  struct Options {
    CheckpointPolicy checkpoints;
    RestartPolicy restarts;
    bool stores_checkpoints = true;
    uint32_t parallelism = 1;
    bool awaits_recovery = false;                    // The job starts only after the event Recovered.
    uint32_t last_attempt = 0;                       // As stored.
    SteadyTime slot_deadline = SteadyTime::Never();  // For the first attempt. Later ones wait for as long as it takes.
    Millis open_timeout = kNever;                    // For the tasks of an attempt that has no state to restore.
    // For messages.
    std::function<std::string(TaskIndex)> name_task = [](TaskIndex task) { return "task " + std::to_string(task); };
  };

  explicit JobLifecycle(Options options);

  [[nodiscard]] std::vector<JobAction> Handle(const JobEvent& event, SteadyTime now);

  bool AwaitsRecovery() const { return phase_ == Phase::kRecovering; }
  bool WantsSlots() const { return phase_ == Phase::kWaitingForSlots; }
  // The parallelism of the current attempt, and of the next.
  uint32_t parallelism() const { return parallelism_; }
  uint32_t wanted_parallelism() const { return wanted_parallelism_; }
  // Whether the current attempt is about to make way for one in other slots.
  bool IsMoving() const;
  // Why the job cannot take a savepoint now, if it cannot.
  std::optional<Error> SavepointRefusal() const;
  // The number of the savepoint under way, or else of the last one.
  SavepointNumber savepoint_number() const { return savepoint_number_; }
  // Whether the job's end is decided, or a savepoint that stops it is under way.
  bool IsEnding() const { return outcome_ || (savepoint_ && savepoint_->stops); }
  // Whether the input of every task has ended.
  bool HasInputEnded() const { return tasks_ > 0 && ended_.size() == tasks_; }
  // Whether every task has confirmed that the output of a final checkpoint is published.
  bool HasPublishedAll() const { return tasks_ > 0 && published_.size() == tasks_; }
  // When TimePassed is next due.
  SteadyTime NextDeadline() const;

  JobStatus status() const;
  // The status in which the job ends, once that is decided.
  std::optional<JobStatus> outcome() const { return outcome_; }
  uint32_t attempt() const { return attempt_; }
  // What ended the last attempt that failed.
  const std::optional<Error>& failure() const { return failure_; }
  uint64_t failure_count() const { return failure_count_; }

 private:
  enum class Phase : uint8_t {
    kRecovering,
    kWaitingForSlots,
    kClaiming,
    kDeploying,
    kRunning,
    kStopping,
    kBackingOff,
    kEnded
  };

  struct Savepoint {
    enum class Step : uint8_t { kCheckingFolder, kAwaitingTrigger, kCheckpointing, kWriting, kWritten };

    bool stops = false;
    bool drains = false;
    Step step = Step::kAwaitingTrigger;
    bool is_final = false;  // Whether its checkpoint is the job's final one.
  };
  using Step = Savepoint::Step;

  void On(const event::TimePassed&) {}
  void On(const event::Recovered& recovered);
  void On(const event::SlotsGranted& granted);
  void On(const event::Claimed& claimed);
  void On(const event::TaskStarted& started);
  void On(const event::InputEnded& ended);
  void On(const event::TaskBusy& busy);
  void On(const event::Acknowledged& acknowledged);
  void On(const event::Committed& committed);
  void On(const event::WriteFailed& failed);
  void On(const event::Published& published);
  void On(const event::Failed& failed);
  void On(const event::WorkerStopped& stopped);
  void On(const event::WorkerLost& lost);
  void On(const event::CheckpointWanted&);
  void On(const event::WorkerLeaving& leaving);
  void On(const event::Rescale& rescale);
  void On(const event::TakeSavepoint& request);
  void On(const event::SavepointFolderChecked& checked);
  void On(const event::SavepointWritten& written);
  void On(const event::Cancel& cancel);

  bool IsActive() const { return phase_ >= Phase::kClaiming && phase_ <= Phase::kRunning; }
  bool IsSavepointAt(Step step) const { return savepoint_ && savepoint_->step == step; }
  bool IsHeldBySavepoint() const;
  bool WantsToMove() const;
  Error OpenTimeoutError() const;
  void Advance();
  void AdvanceCheckpoints();
  void Trigger(CheckpointCoordinator::Checkpoint checkpoint);
  void ReportSavepoint(std::optional<Error> error);
  void RestartAtOnce();
  void Fail(Error error);
  void End(JobStatus outcome);
  void StopAttempt();

  Options options_;
  Phase phase_;
  uint32_t attempt_;
  uint32_t parallelism_;
  uint32_t wanted_parallelism_;
  std::optional<Savepoint> savepoint_;  // The one under way.
  SavepointNumber savepoint_number_;
  std::optional<JobStatus> outcome_;
  std::optional<Error> failure_;
  uint64_t failure_count_ = 0;
  bool has_been_stopped_ = false;
  SteadyTime restart_at_;
  SteadyTime stop_deadline_ = SteadyTime::Never();
  SteadyTime cancel_deadline_ = SteadyTime::Never();

  // The state of the current attempt.
  size_t tasks_ = 0;
  bool has_leaving_worker_ = false;
  bool moves_after_checkpoint_ = false;  // The sources have paused for the one under way.
  std::set<WorkerId> workers_;
  std::set<TaskIndex> started_;
  std::set<TaskIndex> ended_;
  std::set<TaskIndex> published_;
  CheckpointId restored_;
  SteadyTime open_deadline_ = SteadyTime::Never();
  std::optional<CheckpointCoordinator> checkpoints_;

  // The time and the actions of the current call.
  SteadyTime now_;
  std::vector<JobAction> actions_;
};

}  // namespace millrace
