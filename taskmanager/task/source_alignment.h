#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "connectors/connector.h"
#include "proto/control.pb.h"
#include "taskmanager/task/alignment_group.h"
#include "taskmanager/task/watermark_merger.h"

namespace millrace {

// Keeps one source subtask from running far ahead of the others of its group in event time, since all that it reads
// ahead piles up as state. The job manager's side of this is WatermarkAlignment.
//
// The subtask reports its position, and whether it is behind: it has input that it has not got to. Only a subtask that
// is behind is waited for, so an empty, silent or finished one holds nobody up. After each stretch of `lead_bytes` the
// subtask asks to be told when those that are behind have reached its position, and it reads one more stretch without
// the answer:
//   after 16 MiB, at 10:00   asks for 10:00, and reads on
//   after 32 MiB, at 10:07   waits, since the slowest stands at 09:58
//   the slowest passes 10:00   asks for 10:07, and reads on
//
// A table with a `max-drift` waits as soon as it is more than that ahead. It is waited for also if it has caught up
// with its input, for as long as rows keep coming.
class SourceAlignment {
 public:
  using Report = pb::WorkerMessage::TaskEvent::Alignment;

  SourceAlignment(AlignmentGroup group, size_t lead_bytes, std::function<void(const Report&)> send, SteadyTime now);

  // Follows each poll, once `splits` has the batch's watermarks.
  void Update(const SourceBatch& batch, const SourceReader& reader, const WatermarkMerger& splits, SteadyTime now);
  bool MustWait() const { return is_asking_ && (group_.options.max_drift || bytes_since_asking_ >= lead_bytes_); }
  // Takes the job manager's answer.
  void Release(Watermark slowest, SteadyTime now);
  // The input has ended.
  void Leave();

 private:
  struct Standing {
    Watermark position = kNoWatermark;
    bool is_expecting_rows = false;
  };

  struct Flow {
    void Add(size_t rows, SteadyTime now);

    SteadyTime last_rows;  // Time spent waiting for the others is left out.
    double recent_rows = 0;
  };

  void NoteRows(const SourceBatch& batch, size_t split_count, SteadyTime now);
  Standing StandingOf(const SourceReader& reader, const WatermarkMerger& splits, SteadyTime now) const;
  std::optional<Watermark> NextAwaited(Watermark position) const;

  const AlignmentGroup group_;
  const size_t lead_bytes_;
  const std::function<void(const Report&)> send_;
  const SteadyTime opened_;

  std::vector<Flow> flows_;  // For each split.
  SteadyTime last_poll_;
  SteadyTime last_caught_up_;
  SteadyTime next_look_;
  size_t bytes_since_look_ = 0;
  size_t bytes_since_asking_ = 0;
  bool is_asking_ = false;
  Watermark slowest_ = kNoWatermark;  // In the last answer.
  std::optional<Report> last_report_;
};

}  // namespace millrace
