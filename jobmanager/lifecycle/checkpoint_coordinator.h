#pragma once

#include <optional>
#include <set>

#include "core/ids.h"
#include "core/time/clock.h"

namespace millrace {

// Numbers a job's tasks from 0.
using TaskIndex = uint32_t;

struct CheckpointPolicy {
  Millis interval = 0ms;  // 0 for none but the final one.
  Millis min_pause = 0ms;
  Millis timeout = 10min;
};

// Decides the checkpoints of one attempt, one at a time. None is ever abandoned: one that fails ends the attempt. So
// a task that sees a barrier knows that the checkpoint before it is complete. No threads, files or clock reads.
class CheckpointCoordinator {
 public:
  struct Checkpoint {
    CheckpointId id;
    bool is_final = false;
  };

  CheckpointCoordinator(CheckpointPolicy policy, size_t tasks, CheckpointId restored, SteadyTime now);

  // A request makes the next checkpoint begin as soon as the one under way is complete. None follows the final one.
  void RequestSoon() { is_wanted_ = true; }
  void RequestFinal() { is_final_wanted_ = true; }

  // The checkpoint to trigger now, if one is due.
  std::optional<Checkpoint> Begin(SteadyTime now);
  // Returns true once for each checkpoint, when its last task has acknowledged it.
  bool Acknowledge(TaskIndex task, CheckpointId id);
  // Returns the checkpoint under way, if it is the one that has been committed.
  std::optional<Checkpoint> Complete(CheckpointId id, SteadyTime now);

  bool HasTimedOut(SteadyTime now) const { return pending_ && now >= began_ + policy_.timeout; }
  // When Begin or HasTimedOut may next have news.
  SteadyTime NextDeadline() const;

 private:
  CheckpointPolicy policy_;
  size_t tasks_;
  CheckpointId last_id_;
  std::optional<Checkpoint> pending_;
  std::set<TaskIndex> acknowledged_;
  SteadyTime began_;
  SteadyTime completed_;
  bool is_wanted_ = false;
  bool is_final_wanted_ = false;
  bool is_over_ = false;
};

}  // namespace millrace
