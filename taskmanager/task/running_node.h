#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "functions/evaluator.h"
#include "taskmanager/task/attempt_context.h"
#include "taskmanager/task/node_output.h"

namespace millrace {

// One subtask of one node of the job graph. It is wired up on the deploying thread, and from Open to Close it belongs
// to its task's thread.
class RunningNode {
 public:
  RunningNode(const AttemptContext& attempt, uint32_t index, uint32_t subtask, TaskProgress& progress);
  virtual ~RunningNode() = default;

  NodeOutput& output() { return output_; }
  // The time until the result is destroyed counts as this node's.
  Working Work() { return Working(counters_.time); }
  // Safe from any thread.
  virtual pb::NodeMetrics Metrics() const;

  virtual void Open() = 0;
  virtual void Close() = 0;
  virtual bool has_ended() const = 0;

  // Between batches. Returns the time at which it wants the next call.
  virtual WallTime Tick(WallTime) { return WallTime::Never(); }
  virtual void Idle() {}

  // Each goes to all of a task's nodes, inputs first, before the next does.
  virtual void Flush() {}
  virtual PendingSnapshot Snapshot(CheckpointId id) = 0;
  virtual void CheckpointComplete(CheckpointId) {}
  // As SinkWriter's.
  virtual CheckpointId PublishedThrough(CheckpointId complete) { return complete; }
  virtual void CloseOutput() {}

  virtual void TakeCue(const pb::Cue& cue) = 0;

 protected:
  // True a few times a second, for what is too costly to measure at every batch.
  bool IsTimeToMeasure(WallTime now);
  // This node's snapshots from every subtask, in the checkpoint that the attempt starts from.
  std::vector<const pb::NodeSnapshot*> RestoredSnapshots() const;
  std::vector<std::string> RestoredUnkeyed() const;
  pb::NodeSnapshot EmptySnapshot() const;

  const AttemptContext& attempt_;
  const uint32_t index_;
  const pb::Node& node_;
  TaskProgress& progress_;
  ConnectorContext connector_;
  EvalContext eval_;
  NodeCounters counters_;
  NodeOutput output_{counters_, progress_};

 private:
  const SteadyTime created_ = SteadyTime::Now();
  WallTime last_measured_;
};

}  // namespace millrace
