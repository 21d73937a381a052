#include "jobmanager/lifecycle/checkpoint_coordinator.h"

#include <algorithm>
#include <utility>

namespace millrace {
namespace {

// A retry comes when the next checkpoint would have, but exactly-once output should not wait for a long interval.
constexpr Millis kLongestPauseBeforeRetry = 10s;

}  // namespace

CheckpointCoordinator::CheckpointCoordinator(CheckpointPolicy policy, size_t tasks, CheckpointId restored,
                                             SteadyTime now)
    : policy_(policy), tasks_(tasks), last_id_(restored), began_(now), completed_(now) {}

std::optional<CheckpointCoordinator::Checkpoint> CheckpointCoordinator::Begin(SteadyTime now) {
  if (pending_ || now < NextDeadline()) return std::nullopt;
  acknowledged_.clear();
  began_ = now;
  times_out_at_ = now + policy_.timeout;
  retry_at_ = SteadyTime::Never();
  failures_ = 0;
  is_wanted_ = false;
  last_id_ = last_id_.Next();
  pending_ = Checkpoint{last_id_, is_final_wanted_};
  return pending_;
}

void CheckpointCoordinator::NoteBusyTask(CheckpointId last_taken, SteadyTime now) {
  if (pending_ && last_taken < pending_->id) times_out_at_ = now + policy_.timeout;
}

bool CheckpointCoordinator::Acknowledge(TaskIndex task, CheckpointId id) {
  return pending_ && pending_->id == id && acknowledged_.insert(task).second && IsAcknowledgedByAll();
}

std::optional<CheckpointCoordinator::Checkpoint> CheckpointCoordinator::Complete(CheckpointId id, SteadyTime now) {
  if (!pending_ || pending_->id != id || !IsAcknowledgedByAll()) return std::nullopt;
  completed_ = now;
  is_over_ = pending_->is_final;
  return std::exchange(pending_, std::nullopt);
}

bool CheckpointCoordinator::IsNewFailure(CheckpointId id, uint32_t round) const {
  return pending_ && pending_->id == id && pending_->round == round && retry_at_ == SteadyTime::Never();
}

bool CheckpointCoordinator::TolerateFailedWrite(SteadyTime now) {
  retry_at_ = now + std::min(policy_.interval > 0ms ? policy_.interval : kNever, kLongestPauseBeforeRetry);
  return ++failures_ <= policy_.tolerated_failures;
}

bool CheckpointCoordinator::TolerateTimeout(SteadyTime now) {
  times_out_at_ = now + policy_.timeout;
  return policy_.tolerates_timeouts && ++failures_ <= policy_.tolerated_failures;
}

std::optional<CheckpointCoordinator::Checkpoint> CheckpointCoordinator::BeginRetry(SteadyTime now) {
  if (!pending_ || now < retry_at_) return std::nullopt;
  retry_at_ = SteadyTime::Never();
  ++pending_->round;
  return pending_;
}

SteadyTime CheckpointCoordinator::NextDeadline() const {
  if (pending_) return std::min(times_out_at_, retry_at_);
  if (is_over_) return SteadyTime::Never();
  if (is_wanted_ || is_final_wanted_) return completed_;
  return policy_.interval > 0ms ? std::max(began_ + policy_.interval, completed_ + policy_.min_pause)
                                : SteadyTime::Never();
}

}  // namespace millrace
