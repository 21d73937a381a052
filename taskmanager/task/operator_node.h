#pragma once

#include <memory>
#include <vector>

#include "state/keyed_store.h"
#include "taskmanager/task/input_meter.h"
#include "taskmanager/task/input_watermarks.h"
#include "taskmanager/task/late_rows.h"
#include "taskmanager/task/running_node.h"

namespace millrace {

// Runs an operator: it restores and snapshots its tables, merges the watermarks of its inputs, and tells it of the end.
class OperatorNode final : public RunningNode, public NodeInput {
 public:
  using RunningNode::RunningNode;

  // Adds the channels of an input; a node of the same task counts as one. Returns the first's number for Accept.
  size_t AddChannels(const pb::Input& input, size_t count);
  void Accept(size_t input, const Element& element) override;

  pb::NodeMetrics Metrics() const override;
  void Open() override;
  void Close() override;
  bool has_ended() const override { return ended_inputs_ == ports_.size(); }
  WallTime Tick(WallTime now) override;
  void Idle() override;
  void Flush() override { operator_->Flush(output_); }
  PendingSnapshot Snapshot(CheckpointId id) override;
  void CheckpointComplete(CheckpointId id) override { operator_->CheckpointComplete(id); }
  CheckpointId PublishedThrough(CheckpointId complete) override { return operator_->PublishedThrough(complete); }
  void CloseOutput() override { operator_->CloseOutput(); }
  void TakeCue(const pb::Cue& cue) override { operator_->TakeCue(cue, output_); }

 private:
  void RestoreStore();
  void Process(Port port, const ChangeBatch& batch);
  void ProcessPiece(Port port, const ChangeBatch& piece);
  void LogFirstLateRow();
  void MergeTime();
  void EndInput();

  std::vector<Port> ports_;
  InputMeter meter_{attempt_.graph(), node_, connector_.zone};
  InputWatermarks watermarks_;
  Watermark reached_ = kNoWatermark;
  Watermark passed_on_ = kNoWatermark;
  size_t ended_inputs_ = 0;
  bool has_late_rows_ = false;
  bool ended_before_restore_ = false;
  std::optional<LateRowTopics> late_topics_;
  std::unique_ptr<KeyedStore> store_;
  std::unique_ptr<OperatorContext> context_;
  std::unique_ptr<Operator> operator_;
};

}  // namespace millrace
