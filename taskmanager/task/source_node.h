#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "taskmanager/task/running_node.h"
#include "taskmanager/task/source_alignment.h"
#include "taskmanager/task/source_meter.h"
#include "taskmanager/task/source_watermarks.h"

namespace millrace {

// Runs a connector's reader, or the rows of a VALUES.
class SourceNode final : public RunningNode {
 public:
  using RunningNode::RunningNode;

  // Passes on what the reader has. Returns whether there was anything.
  bool Read(Millis max_wait);
  // Whether it must read nothing until other subtasks have caught up in event time, of which Release tells it.
  bool IsAhead() const { return alignment_ && alignment_->MustWait() && !is_drained_; }
  void Release(Watermark slowest);
  // The source of a rehearsal reads nothing before its first cue.
  bool AwaitsCue() const { return connector_.is_rehearsal && !is_cued_; }
  void TakeCue(const pb::Cue& cue) override;

  // Passes on the rows that the reader's next snapshot will stand after.
  void CatchUp(CheckpointId id);
  // Cuts short a Read that waits for rows. Safe from any thread.
  void Wake();
  // Takes a message from the source's coordinator.
  void Receive(const std::string& message) { reader_->Receive(message); }
  // Ends the input here, also for the attempts that restore a later checkpoint.
  void Drain() { is_drained_ = true; }
  // Every sink of the job has published its output up to the checkpoint.
  void OutputPublished(CheckpointId id) { reader_->CheckpointComplete(id); }

  pb::NodeMetrics Metrics() const override;
  void Open() override;
  void Close() override { ReplaceReader(nullptr); }
  bool has_ended() const override { return has_ended_; }
  WallTime Tick(WallTime now) override;
  PendingSnapshot Snapshot(CheckpointId id) override;

 private:
  void JoinAlignmentGroup();
  pb::WorkerMessage NewEvent() const;
  SourceBatch Poll(Millis max_wait);
  void Forward(const SourceBatch& batch);
  void End();
  void ReplaceReader(std::unique_ptr<SourceReader> reader);

  SourceMeter meter_;
  std::mutex reader_mutex_;  // Keeps the reader in place during a Wake.
  std::unique_ptr<SourceReader> reader_;
  std::optional<SourceWatermarks> watermarks_;
  std::optional<SourceAlignment> alignment_;  // Absent if there is no other subtask to keep in step with.
  std::string watermark_rule_;
  bool has_ended_ = false;
  SteadyTime last_row_time_ = SteadyTime::Now();
  bool is_drained_ = false;
  bool is_cued_ = false;
};

}  // namespace millrace
