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
  int64_t tolerated_failures = 0;   // Of one checkpoint.
  bool tolerates_timeouts = false;  // Whether a timeout counts as one of those.
};

// Decides the checkpoints of one attempt, one at a time. No threads, files or clock reads.
//
// No checkpoint is ever abandoned. So a task that sees a barrier knows that the checkpoint before it is complete, and a
// sink's snapshot need hold only what is new. A failure is tolerated by trying the same checkpoint again in another
// round, from the snapshots that the tasks have kept. However many writes fail in a round, that is one failure:
//   round 0   two tasks fail to upload      the first failure; after a pause they try again
//   round 1   the manifest's write fails    the second; after a pause it is written again
//   round 2   the manifest is written       the checkpoint is complete, and the count is forgotten
class CheckpointCoordinator {
 public:
  struct Checkpoint {
    CheckpointId id;
    bool is_final = false;
    uint32_t round = 0;
  };

  CheckpointCoordinator(CheckpointPolicy policy, size_t tasks, CheckpointId restored, SteadyTime now);

  // A request makes the next checkpoint begin as soon as the one under way is complete. None follows the final one.
  void RequestSoon() { is_wanted_ = true; }
  void RequestFinal() { is_final_wanted_ = true; }

  // The checkpoint to trigger now, if one is due.
  std::optional<Checkpoint> Begin(SteadyTime now);
  // A task is getting on with long work. If the checkpoint under way has yet to reach it, the timeout starts anew.
  void NoteBusyTask(CheckpointId last_taken, SteadyTime now);
  // Returns true once for each checkpoint, when its last task has acknowledged it.
  bool Acknowledge(TaskIndex task, CheckpointId id);
  // Returns the checkpoint under way, if it is the one that has been committed.
  std::optional<Checkpoint> Complete(CheckpointId id, SteadyTime now);

  // Whether a failed write is the first of the round under way.
  bool IsNewFailure(CheckpointId id, uint32_t round) const;
  bool HasTimedOut(SteadyTime now) const { return pending_ && now >= times_out_at_; }
  // Each counts a failure, and returns whether the checkpoint may go on. After a timeout it gets as long again.
  [[nodiscard]] bool TolerateFailedWrite(SteadyTime now);
  [[nodiscard]] bool TolerateTimeout(SteadyTime now);
  // The checkpoint whose next round begins now, if one is due.
  std::optional<Checkpoint> BeginRetry(SteadyTime now);
  uint32_t round() const { return pending_ ? pending_->round : 0; }
  bool IsAcknowledgedByAll() const { return acknowledged_.size() == tasks_; }

  // When Begin, BeginRetry or HasTimedOut may next have news.
  SteadyTime NextDeadline() const;

 private:
  CheckpointPolicy policy_;
  size_t tasks_;
  CheckpointId last_id_;
  std::optional<Checkpoint> pending_;
  std::set<TaskIndex> acknowledged_;
  SteadyTime began_;
  SteadyTime completed_;
  SteadyTime times_out_at_;
  SteadyTime retry_at_ = SteadyTime::Never();
  int64_t failures_ = 0;  // Of the checkpoint under way.
  bool is_wanted_ = false;
  bool is_final_wanted_ = false;
  bool is_over_ = false;
};

}  // namespace millrace
