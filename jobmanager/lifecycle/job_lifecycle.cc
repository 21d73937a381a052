#include "jobmanager/lifecycle/job_lifecycle.h"

#include <fmt/format.h>

#include <utility>

namespace millrace {
namespace {

// A task that is stuck in a library must not hold its job for ever.
constexpr Millis kLongestStop = 30s;
// A restore that is slow must not be cut short again and again, so the time to open grows with the state.
constexpr uint64_t kBytesRestoredPerSecond = 1 << 20;

using Act = JobAction::Kind;

}  // namespace

JobLifecycle::JobLifecycle(Options options)
    : options_(std::move(options)),
      phase_(options_.awaits_recovery ? Phase::kRecovering : Phase::kWaitingForSlots),
      attempt_(options_.last_attempt),
      parallelism_(options_.parallelism),
      wanted_parallelism_(options_.parallelism) {}

std::vector<JobAction> JobLifecycle::Handle(const JobEvent& event, SteadyTime now) {
  now_ = now;
  if (event.attempt.value_or(attempt_) == attempt_) std::visit([this](const auto& what) { On(what); }, event.what);
  Advance();
  return std::exchange(actions_, {});
}

void JobLifecycle::On(const event::Recovered& recovered) {
  if (phase_ != Phase::kRecovering) return;
  phase_ = Phase::kWaitingForSlots;
  attempt_ = recovered.last_attempt;
  parallelism_ = recovered.parallelism;
  wanted_parallelism_ = recovered.parallelism;
  if (recovered.outcome == JobStatus::kFailed) {
    Fail({Fault::kEnvironment, "its job manager was lost before it had stored the cause; see that one's log"});
  } else if (recovered.outcome) {
    End(*recovered.outcome);
  }
}

void JobLifecycle::On(const event::SlotsGranted& granted) {
  if (phase_ != Phase::kWaitingForSlots) return;
  phase_ = Phase::kClaiming;
  ++attempt_;
  options_.slot_deadline = SteadyTime::Never();
  tasks_ = granted.tasks;
  parallelism_ = wanted_parallelism_;
  workers_ = granted.workers;
  started_.clear();
  ended_.clear();
  published_.clear();
  actions_.push_back({Act::kClaim});
}

void JobLifecycle::On(const event::Claimed& claimed) {
  if (phase_ != Phase::kClaiming) return;
  phase_ = Phase::kDeploying;
  restored_ = claimed.restored;
  open_deadline_ = now_ + options_.open_timeout + std::chrono::seconds(claimed.state_bytes / kBytesRestoredPerSecond);
  actions_.push_back({Act::kDeploy});
}

void JobLifecycle::On(const event::TaskStarted& started) {
  if (phase_ != Phase::kDeploying) return;
  started_.insert(started.task);
  if (started_.size() < tasks_) return;
  phase_ = Phase::kRunning;
  checkpoints_.emplace(options_.checkpoints, tasks_, restored_, now_);
}

void JobLifecycle::On(const event::TaskBusy& busy) {
  if (checkpoints_) checkpoints_->NoteBusyTask(busy.last_taken, now_);
}

void JobLifecycle::On(const event::InputEnded& ended) {
  if (IsActive()) ended_.insert(ended.task);
}

void JobLifecycle::On(const event::Acknowledged& acknowledged) {
  if (checkpoints_ && checkpoints_->Acknowledge(acknowledged.task, acknowledged.id)) {
    actions_.push_back({.kind = Act::kCommit, .checkpoint = acknowledged.id, .round = checkpoints_->round()});
  }
}

void JobLifecycle::On(const event::Committed& committed) {
  const auto checkpoint = checkpoints_ ? checkpoints_->Complete(committed.id, now_) : std::nullopt;
  if (!checkpoint) return;
  options_.restarts.OnCheckpoint();
  actions_.push_back({Act::kComplete, checkpoint->id, checkpoint->is_final});
  if (IsSavepointAt(Step::kCheckpointing)) {
    savepoint_->step = Step::kWriting;
    actions_.push_back({Act::kWriteSavepoint, checkpoint->id});
  } else if (moves_after_checkpoint_ && cancel_deadline_ == SteadyTime::Never()) {
    RestartAtOnce();
  }
}

void JobLifecycle::On(const event::WriteFailed& failed) {
  if (!checkpoints_ || !checkpoints_->IsNewFailure(failed.id, failed.round)) return;
  if (checkpoints_->TolerateFailedWrite(now_)) {
    actions_.push_back({.kind = Act::kReportFailedCheckpoint, .error = failed.error});
  } else {
    Fail(failed.error);
  }
}

void JobLifecycle::On(const event::Published& published) {
  if (phase_ != Phase::kRunning) return;
  published_.insert(published.task);
  if (HasPublishedAll()) End(cancel_deadline_ == SteadyTime::Never() ? JobStatus::kFinished : JobStatus::kCanceled);
}

void JobLifecycle::On(const event::Failed& failed) {
  if (IsActive()) Fail(failed.error);
}

void JobLifecycle::On(const event::WorkerStopped& stopped) {
  if (phase_ == Phase::kStopping) {
    workers_.erase(stopped.worker);
  } else {
    On(event::WorkerLost{stopped.worker, "it stopped the job's tasks"});
  }
}

void JobLifecycle::On(const event::WorkerLost& lost) {
  if (workers_.erase(lost.worker) > 0 && IsActive()) {
    Fail({Fault::kTransient, fmt::format("lost the task manager {}: {}", lost.worker, lost.reason)});
  }
}

void JobLifecycle::On(const event::CheckpointWanted&) {
  if (checkpoints_) checkpoints_->RequestSoon();
}

void JobLifecycle::On(const event::WorkerLeaving& leaving) {
  if (!IsActive() || !workers_.contains(leaving.worker)) return;
  if (options_.stores_checkpoints) {
    has_leaving_worker_ = true;
  } else {
    Fail({Fault::kTransient, "a task manager is shutting down, and the job has no checkpoints"});
  }
}

void JobLifecycle::On(const event::Rescale& rescale) { wanted_parallelism_ = rescale.parallelism; }

void JobLifecycle::On(const event::TakeSavepoint& request) {
  if (SavepointRefusal()) return;
  savepoint_number_ = savepoint_number_.Next();
  savepoint_ = {.stops = request.stops || request.drains, .drains = request.drains};
  if (savepoint_->stops) {
    // Only a restart undoes a pause, and nothing undoes draining, so the folder is tried first.
    savepoint_->step = Step::kCheckingFolder;
    actions_.push_back({Act::kCheckSavepointFolder});
  } else {
    checkpoints_->RequestSoon();
  }
}

void JobLifecycle::On(const event::SavepointFolderChecked& checked) {
  if (checked.savepoint != savepoint_number_ || !IsSavepointAt(Step::kCheckingFolder)) return;
  if (checked.error) {
    ReportSavepoint(checked.error);
    return;
  }
  savepoint_->step = Step::kAwaitingTrigger;
  if (savepoint_->drains) {
    actions_.push_back({Act::kDrain});
  } else {
    checkpoints_->RequestSoon();
  }
}

void JobLifecycle::On(const event::SavepointWritten& written) {
  if (written.savepoint != savepoint_number_ || !IsSavepointAt(Step::kWriting)) return;
  if (savepoint_->stops && !written.error) {
    savepoint_->step = Step::kWritten;
    return;
  }
  const bool has_paused_sources = savepoint_->stops && !savepoint_->is_final;
  ReportSavepoint(written.error);
  if (has_paused_sources && phase_ == Phase::kRunning && cancel_deadline_ == SteadyTime::Never()) RestartAtOnce();
}

void JobLifecycle::On(const event::Cancel& cancel) {
  if (outcome_) return;
  if (cancel.grace > 0ms && phase_ == Phase::kRunning) {
    cancel_deadline_ = std::min(cancel_deadline_, now_ + cancel.grace);
  } else {
    End(JobStatus::kCanceled);
  }
}

void JobLifecycle::Advance() {
  // After a final checkpoint the tasks end the job themselves, by publishing.
  if (IsSavepointAt(Step::kWritten) && !outcome_ && !(savepoint_->is_final && phase_ == Phase::kRunning)) {
    End(JobStatus::kFinished);
  }
  if (phase_ == Phase::kRunning) {
    AdvanceCheckpoints();
  } else if (WantsToMove()) {
    RestartAtOnce();
  }
  if (phase_ == Phase::kDeploying && now_ >= open_deadline_) Fail(OpenTimeoutError());
  if (phase_ == Phase::kWaitingForSlots && now_ >= options_.slot_deadline) {
    Fail({Fault::kEnvironment, "the job found too few free slots within slot.request.timeout",
          "start more task managers, or lower parallelism.default"});
  }
  if (phase_ == Phase::kStopping && (workers_.empty() || now_ >= stop_deadline_)) {
    workers_.clear();
    phase_ = Phase::kBackingOff;
    actions_.push_back({Act::kReleaseSlots});
  }
  if (outcome_ && phase_ <= Phase::kWaitingForSlots) phase_ = Phase::kBackingOff;
  if (phase_ != Phase::kBackingOff || IsHeldBySavepoint()) return;
  if (outcome_) {
    phase_ = Phase::kEnded;
    actions_.push_back({Act::kCleanUp});
  } else if (now_ >= restart_at_) {
    phase_ = Phase::kWaitingForSlots;
  }
}

Error JobLifecycle::OpenTimeoutError() const {
  TaskIndex first = 0;
  while (started_.contains(first)) ++first;
  const size_t others = tasks_ - started_.size() - 1;
  return {Fault::kTransient,
          fmt::format("{}{} did not open within millrace.task.open-timeout", options_.name_task(first),
                      others > 0 ? fmt::format(", and {} more,", others) : ""),
          "a connector, a function or the checkpoint directory may be stalled"};
}

void JobLifecycle::AdvanceCheckpoints() {
  if (now_ >= cancel_deadline_) {
    End(JobStatus::kCanceled);
    return;
  }
  if (checkpoints_->HasTimedOut(now_)) {
    const Error error(Fault::kTransient, "a checkpoint did not complete within execution.checkpointing.timeout",
                      "a sink or the checkpoint directory may be stalled");
    if (!checkpoints_->TolerateTimeout(now_)) {
      Fail(error);
      return;
    }
    actions_.push_back({.kind = Act::kReportFailedCheckpoint, .error = error});
  }
  if (const auto retry = checkpoints_->BeginRetry(now_)) {
    const Act kind = checkpoints_->IsAcknowledgedByAll() ? Act::kCommit : Act::kRetryUploads;
    actions_.push_back({.kind = kind, .checkpoint = retry->id, .round = retry->round});
  }
  if (IsHeldBySavepoint()) return;
  if (HasInputEnded() || cancel_deadline_ != SteadyTime::Never()) checkpoints_->RequestFinal();
  if (WantsToMove()) checkpoints_->RequestSoon();
  if (const auto checkpoint = checkpoints_->Begin(now_)) Trigger(*checkpoint);
}

void JobLifecycle::Trigger(CheckpointCoordinator::Checkpoint checkpoint) {
  moves_after_checkpoint_ = WantsToMove() && !checkpoint.is_final;
  bool pauses = moves_after_checkpoint_;
  bool closes_output = checkpoint.is_final;
  if (IsSavepointAt(Step::kAwaitingTrigger) && (checkpoint.is_final || !savepoint_->drains)) {
    savepoint_->step = Step::kCheckpointing;
    savepoint_->is_final = checkpoint.is_final;
    pauses = savepoint_->stops;
    closes_output = true;
  }
  actions_.push_back({Act::kTrigger, checkpoint.id, checkpoint.is_final, pauses, closes_output});
}

// The files that a savepoint copies must outlast it, and a job that stops must not go on beyond its savepoint.
bool JobLifecycle::IsHeldBySavepoint() const {
  return IsSavepointAt(Step::kWriting) && (savepoint_->stops || outcome_);
}

// A savepoint's checkpoint goes first.
bool JobLifecycle::WantsToMove() const {
  const bool awaits_savepoint = savepoint_ && (savepoint_->stops || savepoint_->step < Step::kWriting);
  return IsActive() && !awaits_savepoint && (has_leaving_worker_ || wanted_parallelism_ != parallelism_);
}

bool JobLifecycle::IsMoving() const { return moves_after_checkpoint_ || WantsToMove(); }

std::optional<Error> JobLifecycle::SavepointRefusal() const {
  if (!options_.stores_checkpoints) {
    return Error(Fault::kQuery, "the job takes no checkpoints, and so no savepoint",
                 "run it with execution.checkpointing.interval set");
  }
  if (savepoint_) return Error(Fault::kQuery, "a savepoint of the job is under way already");
  if (IsMoving()) return Error(Fault::kQuery, "the job is moving to other slots", "try again in a moment");
  if (status() != JobStatus::kRunning || outcome_) {
    return Error(Fault::kQuery, fmt::format("the job is {}, and only one that is running takes a savepoint",
                                            NameOf(outcome_.value_or(status()))));
  }
  return std::nullopt;
}

void JobLifecycle::ReportSavepoint(std::optional<Error> error) {
  savepoint_.reset();
  actions_.push_back({.kind = Act::kReportSavepoint, .error = std::move(error)});
}

// This is no failure, so the restart strategy has no say.
void JobLifecycle::RestartAtOnce() {
  restart_at_ = now_;
  StopAttempt();
}

void JobLifecycle::Fail(Error error) {
  const bool may_restart = error.fault() == Fault::kTransient && cancel_deadline_ == SteadyTime::Never();
  const std::optional<Millis> delay = may_restart ? options_.restarts.OnFailure(now_) : std::nullopt;
  failure_ = std::move(error);
  ++failure_count_;
  if (!delay) {
    End(JobStatus::kFailed);
    return;
  }
  restart_at_ = now_ + *delay;
  StopAttempt();
}

void JobLifecycle::End(JobStatus outcome) {
  outcome_ = outcome;
  actions_.push_back({Act::kStoreOutcome});
  StopAttempt();
}

void JobLifecycle::StopAttempt() {
  if (!IsActive()) return;
  phase_ = Phase::kStopping;
  stop_deadline_ = now_ + kLongestStop;
  has_been_stopped_ = true;
  has_leaving_worker_ = false;
  moves_after_checkpoint_ = false;
  checkpoints_.reset();
  actions_.push_back({Act::kStop});
  if (savepoint_ && savepoint_->step < Step::kWriting) {
    ReportSavepoint(Error(Fault::kTransient, "the job stopped running before its savepoint was taken"));
  }
}

SteadyTime JobLifecycle::NextDeadline() const {
  if (phase_ == Phase::kWaitingForSlots) return options_.slot_deadline;
  if (phase_ == Phase::kStopping) return stop_deadline_;
  if (phase_ == Phase::kDeploying) return open_deadline_;
  if (IsHeldBySavepoint()) return phase_ == Phase::kRunning ? cancel_deadline_ : SteadyTime::Never();
  if (phase_ == Phase::kRunning) return std::min(checkpoints_->NextDeadline(), cancel_deadline_);
  return phase_ == Phase::kBackingOff ? restart_at_ : SteadyTime::Never();
}

JobStatus JobLifecycle::status() const {
  if (phase_ == Phase::kEnded) return *outcome_;
  if (outcome_ == JobStatus::kFailed) return JobStatus::kFailing;
  if (outcome_ == JobStatus::kCanceled || cancel_deadline_ != SteadyTime::Never()) return JobStatus::kCancelling;
  if (outcome_ || phase_ == Phase::kRunning) return JobStatus::kRunning;
  return has_been_stopped_ || options_.last_attempt > 0 || options_.awaits_recovery ? JobStatus::kRestarting
                                                                                    : JobStatus::kCreated;
}

}  // namespace millrace
