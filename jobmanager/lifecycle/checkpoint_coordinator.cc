#include "jobmanager/lifecycle/checkpoint_coordinator.h"

#include <algorithm>
#include <utility>

namespace millrace {

CheckpointCoordinator::CheckpointCoordinator(CheckpointPolicy policy, size_t tasks, CheckpointId restored,
                                             SteadyTime now)
    : policy_(policy), tasks_(tasks), last_id_(restored), began_(now), completed_(now) {}

std::optional<CheckpointCoordinator::Checkpoint> CheckpointCoordinator::Begin(SteadyTime now) {
  if (pending_ || now < NextDeadline()) return std::nullopt;
  acknowledged_.clear();
  began_ = now;
  is_wanted_ = false;
  last_id_ = last_id_.Next();
  pending_ = Checkpoint{last_id_, is_final_wanted_};
  return pending_;
}

bool CheckpointCoordinator::Acknowledge(TaskIndex task, CheckpointId id) {
  return pending_ && pending_->id == id && acknowledged_.insert(task).second && acknowledged_.size() == tasks_;
}

std::optional<CheckpointCoordinator::Checkpoint> CheckpointCoordinator::Complete(CheckpointId id, SteadyTime now) {
  if (!pending_ || pending_->id != id || acknowledged_.size() < tasks_) return std::nullopt;
  completed_ = now;
  is_over_ = pending_->is_final;
  return std::exchange(pending_, std::nullopt);
}

SteadyTime CheckpointCoordinator::NextDeadline() const {
  if (pending_) return began_ + policy_.timeout;
  if (is_over_) return SteadyTime::Never();
  if (is_wanted_ || is_final_wanted_) return completed_;
  return policy_.interval > 0ms ? std::max(began_ + policy_.interval, completed_ + policy_.min_pause)
                                : SteadyTime::Never();
}

}  // namespace millrace
