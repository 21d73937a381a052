#pragma once

#include <map>
#include <memory>
#include <thread>
#include <vector>

#include "functions/hosted/job_helpers.h"
#include "taskmanager/exchange/shuffle.h"
#include "taskmanager/task/attempt_context.h"
#include "taskmanager/task/task_progress.h"

namespace millrace {

class OperatorNode;
class RunningNode;
class SourceNode;

// One subtask of one stage: its nodes, on a thread of their own. It runs until it is stopped, also after its input
// has ended, because barriers go on.
class Task {
 public:
  // Opens the task's channels. Its nodes restore their state later, on its own thread.
  Task(const AttemptContext& attempt, uint32_t stage, uint32_t subtask, Shuffle& shuffle);
  // Requires Join, if Start was called.
  ~Task();

  void Start();
  void Join();

  // These are safe from any thread. Only a task with a source takes a trigger: the others get barriers.
  void Trigger(const pb::ManagerMessage::Checkpoint& trigger);
  // Passes over a message that is for another task.
  void Deliver(const pb::ManagerMessage::ToReader& message);
  void Deliver(const pb::Cue& cue);
  void Drain();
  void Complete(const pb::ManagerMessage::Checkpoint& completion);
  void OutputPublished(CheckpointId id);
  void Stop();
  void AddMetrics(pb::WorkerMessage& message) const;

 private:
  struct ChannelEnd {
    OperatorNode* node;
    size_t input;
  };

  void ConnectInputs(uint32_t index, OperatorNode& node, Shuffle& shuffle);
  void ConnectExchanges(Shuffle& shuffle);

  // Calls `step` with each node, inputs first, on that node's time.
  void ForEachNode(const std::function<void(RunningNode&)>& step);
  void Post(Command command);
  void Run();
  void Loop();
  bool Work(Millis max_wait);
  void HandleCommand(const Command& command);
  RunningNode* FindNode(const std::string& id) const;
  void Checkpoint(CheckpointId id, bool closes_output);
  void OnCheckpointComplete(const Command& completion);
  void ReportPublication();
  void OnOutputPublished(CheckpointId id);
  void ReportBusy() const;
  pb::WorkerMessage NewEvent() const;

  const AttemptContext& attempt_;
  const uint32_t stage_;
  const uint32_t subtask_;
  TaskProgress progress_;
  functions::TaskHelpers helpers_;
  std::map<uint32_t, std::unique_ptr<RunningNode>> nodes_;  // By their place in the graph, so inputs come first.
  SourceNode* source_ = nullptr;
  bool is_paused_ = false;
  CheckpointId taken_;  // The last checkpoint that has passed this task.
  CheckpointId completed_;
  CheckpointId withheld_;      // The last checkpoint whose output an overwrite has held back.
  CheckpointId published_;     // As this task has reported it.
  bool is_concluded_ = false;  // The completed checkpoint is the last.
  Inbox inbox_;
  std::vector<ChannelEnd> channel_ends_;
  std::thread thread_;
};

}  // namespace millrace
