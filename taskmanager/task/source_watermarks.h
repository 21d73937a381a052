#pragma once

#include <optional>
#include <vector>

#include "functions/evaluator.h"
#include "taskmanager/task/node_output.h"
#include "taskmanager/task/stored_watermarks.h"
#include "taskmanager/task/watermark_merger.h"

namespace millrace {

namespace pb {
class WatermarkSpec;
}

// Keeps a watermark for each split of a source, and passes their least on between the source's rows.
class SourceWatermarks {
 public:
  SourceWatermarks(const pb::WatermarkSpec& spec, Millis interval, const EvalContext& eval, NodeOutput& out);

  // Takes the watermark that each split had at the checkpoint. Must come before Forward.
  void Restore(std::span<const Watermark> watermarks);

  void RestoreJumps(WatermarkJumps jumps) { jumps_ = std::move(jumps); }

  // For a rehearsal: it emits no later watermark than this, and after ReachHold no earlier one.
  void HoldAt(Watermark watermark);
  void ReachHold();

  // Emits the batch, which may be empty, and any watermark that is due. The reader has just returned it.
  void Forward(const SourceBatch& batch, const SourceReader& reader, SteadyTime now);

  // Around a time in which the reader is not polled, which makes no split idle. Pause emits the watermark so far.
  void Pause() { Announce(); }
  void Resume(SteadyTime now) { last_forwarded_ = now; }

  // The watermark of each split.
  std::vector<Watermark> OfSplits() const;
  const WatermarkMerger& splits() const { return splits_; }
  const WatermarkJumps& jumps() const { return jumps_; }

 private:
  void KeepBackloggedSplitsActive(const SourceProgress& progress);
  void ForwardEachEvent(const ChangeBatch& batch, std::span<const SplitRun> runs);
  void ForwardWhole(const ChangeBatch& batch, std::span<const SplitRun> runs);
  void ForwardDeferring(const ChangeBatch& batch);
  void FindJumps(const ChangeBatch& batch, std::span<const SplitRun> runs, const SourceReader& reader);
  void Announce();

  Evaluator times_;  // The watermark, and then the row's time if that is given.
  bool on_event_;
  Millis idle_timeout_;
  Millis interval_;
  NodeOutput& out_;
  WatermarkMerger splits_;
  Watermark deferred_ = kNoWatermark;
  std::vector<Millis> last_heard_;  // For each split, the value of waited_ when it was last heard from.
  Millis waited_ = 0ms;
  SteadyTime last_forwarded_ = SteadyTime::Now();
  SteadyTime next_announcement_;
  Watermark announced_ = kNoWatermark;
  Watermark hold_ = kFinalWatermark;
  WatermarkJumps jumps_;
};

}  // namespace millrace
