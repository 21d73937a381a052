#pragma once

#include <vector>

#include "taskmanager/exchange/partitioner.h"
#include "taskmanager/operators/operator.h"
#include "taskmanager/task/task_progress.h"

namespace millrace {

// Takes the elements of one of a node's inputs, but for barriers, which the task handles for all its nodes at once.
class NodeInput {
 public:
  virtual void Accept(size_t input, const Element& element) = 0;

 protected:
  ~NodeInput() = default;
};

// Leads from a node to those that read it, in this task and in others.
class NodeOutput final : public Output {
 public:
  NodeOutput(NodeCounters& counters, TaskProgress& progress) : counters_(counters), progress_(progress) {}

  void AddReader(NodeInput& reader, size_t input) { readers_.push_back({&reader, input}); }
  void AddExchange(Partitioner partitioner) { exchanges_.push_back(std::move(partitioner)); }

  // Cuts a batch that is too large, and throws TaskStopped once the task has been stopped.
  void Emit(const ChangeBatch& batch) override;
  // Passes on what is news: a later watermark, or a change between idle and active.
  void SetTime(Watermark watermark, bool is_idle);
  void SendBarrier(CheckpointId id, bool closes_output);
  void SendEnd();

 private:
  struct Reader {
    NodeInput* node;
    size_t input;
  };

  void SendPiece(const ChangeBatch& batch);
  void Send(const Element& element);

  NodeCounters& counters_;
  TaskProgress& progress_;
  std::vector<Reader> readers_;
  std::vector<Partitioner> exchanges_;
  Watermark watermark_ = kNoWatermark;
  bool is_idle_ = false;
};

}  // namespace millrace
