#include "jobmanager/lifecycle/job_lifecycle.h"

#include <fmt/format.h>

#include <utility>

namespace millrace {
namespace {

// A task that is stuck in a library must not hold its job for ever.
constexpr Millis kLongestStop = 30'000;

using Act = JobAction::Kind;

}  // namespace

std::vector<JobAction> JobLifecycle::Handle(const JobEvent& event, Millis now) {
  now_ = now;
  if (event.attempt.value_or(attempt_) == attempt_) std::visit([this](const auto& what) { On(what); }, event.what);
  Advance();
  return std::exchange(actions_, {});
}

void JobLifecycle::On(const event::SlotsGranted& granted) {
  if (phase_ != Phase::kWaitingForSlots) return;
  phase_ = Phase::kClaiming;
  ++attempt_;
  options_.slot_deadline = kNever;
  tasks_ = granted.tasks;
  moves_after_ = 0;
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
  actions_.push_back({Act::kDeploy});
}

void JobLifecycle::On(const event::TaskStarted& started) {
  if (phase_ != Phase::kDeploying) return;
  started_.insert(started.task);
  if (started_.size() < tasks_) return;
  phase_ = Phase::kRunning;
  checkpoints_.emplace(options_.checkpoints, tasks_, restored_, now_);
}

void JobLifecycle::On(const event::InputEnded& ended) {
  if (IsActive()) ended_.insert(ended.task);
}

void JobLifecycle::On(const event::Acknowledged& acknowledged) {
  if (checkpoints_ && checkpoints_->Acknowledge(acknowledged.task, acknowledged.id)) {
    actions_.push_back({Act::kCommit, acknowledged.id});
  }
}

void JobLifecycle::On(const event::Committed& committed) {
  const auto checkpoint = checkpoints_ ? checkpoints_->Complete(committed.id, now_) : std::nullopt;
  if (!checkpoint) return;
  options_.restarts.OnCheckpoint();
  actions_.push_back({Act::kComplete, checkpoint->id, checkpoint->is_final});
  if (checkpoint->id == moves_after_ && cancel_deadline_ == kNever) Move();
}

void JobLifecycle::On(const event::Published& published) {
  if (phase_ != Phase::kRunning) return;
  published_.insert(published.task);
  if (published_.size() == tasks_) End(cancel_deadline_ == kNever ? JobStatus::kFinished : JobStatus::kCanceled);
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

void JobLifecycle::On(const event::MoveWanted&) {
  if (!IsActive() || is_moving_) return;
  if (phase_ != Phase::kRunning) return Move();
  is_moving_ = true;
  checkpoints_->RequestSoon();
}

void JobLifecycle::On(const event::Saved&) {
  if (!outcome_) End(JobStatus::kFinished);
}

void JobLifecycle::On(const event::Cancel& cancel) {
  if (outcome_) return;
  if (cancel.grace > 0 && phase_ == Phase::kRunning) {
    cancel_deadline_ = std::min(cancel_deadline_, now_ + cancel.grace);
  } else {
    End(JobStatus::kCanceled);
  }
}

void JobLifecycle::Advance() {
  if (phase_ == Phase::kRunning) AdvanceCheckpoints();
  if (phase_ == Phase::kWaitingForSlots && now_ >= options_.slot_deadline) {
    Fail({Fault::kEnvironment, "the job found too few free slots within slot.request.timeout",
          "start more task managers, or lower parallelism.default"});
  }
  if (phase_ == Phase::kStopping && (workers_.empty() || now_ >= stop_deadline_)) {
    workers_.clear();
    phase_ = Phase::kBackingOff;
    actions_.push_back({Act::kReleaseSlots});
  }
  if (outcome_ && (phase_ == Phase::kBackingOff || phase_ == Phase::kWaitingForSlots)) {
    phase_ = Phase::kEnded;
    actions_.push_back({Act::kCleanUp});
  }
  if (phase_ == Phase::kBackingOff && now_ >= restart_at_) phase_ = Phase::kWaitingForSlots;
}

void JobLifecycle::AdvanceCheckpoints() {
  if (now_ >= cancel_deadline_) {
    End(JobStatus::kCanceled);
    return;
  }
  if (checkpoints_->HasTimedOut(now_)) {
    Fail({Fault::kTransient, "a checkpoint did not complete within execution.checkpointing.timeout",
          "a sink or the checkpoint directory may be stalled"});
    return;
  }
  if (ended_.size() == tasks_ || cancel_deadline_ != kNever) checkpoints_->RequestFinal();
  if (const auto checkpoint = checkpoints_->Begin(now_)) {
    if (is_moving_ && !checkpoint->is_final) moves_after_ = checkpoint->id;
    actions_.push_back({Act::kTrigger, checkpoint->id, checkpoint->is_final, checkpoint->id == moves_after_});
  }
}

void JobLifecycle::Move() {
  restart_at_ = now_;
  StopAttempt();
}

void JobLifecycle::Fail(Error error) {
  const bool may_restart = error.fault() == Fault::kTransient && cancel_deadline_ == kNever;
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
  is_moving_ = false;
  checkpoints_.reset();
  actions_.push_back({Act::kStop});
}

Millis JobLifecycle::NextDeadline() const {
  if (phase_ == Phase::kWaitingForSlots) return options_.slot_deadline;
  if (phase_ == Phase::kRunning) return std::min(checkpoints_->NextDeadline(), cancel_deadline_);
  if (phase_ == Phase::kStopping) return stop_deadline_;
  return phase_ == Phase::kBackingOff ? restart_at_ : kNever;
}

JobStatus JobLifecycle::status() const {
  if (phase_ == Phase::kEnded) return *outcome_;
  if (outcome_ == JobStatus::kFailed) return JobStatus::kFailing;
  if (outcome_ == JobStatus::kCanceled || cancel_deadline_ != kNever) return JobStatus::kCancelling;
  if (outcome_ || phase_ == Phase::kRunning) return JobStatus::kRunning;
  return has_been_stopped_ || options_.last_attempt > 0 ? JobStatus::kRestarting : JobStatus::kCreated;
}

}  // namespace millrace
