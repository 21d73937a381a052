#pragma once

#include "state/sorted_table.h"
#include "state/time_queue.h"
#include "taskmanager/operators/window/window_results.h"

namespace millrace {

// What the aggregates over slices and over sessions share. Rows are summed up in a buffer, whose groups are then
// appended to a table as items, under a partition and a time, without a read. A window's items are merged only when it
// closes, so memory must hold the groups of one window in one partition.
class WindowAggregate : public Operator {
 public:
  void Process(Port, const ChangeBatch& batch, Output& out) final;
  Watermark AdvanceTime(Watermark watermark, Output& out) final;
  void Flush(Output&) final;

 protected:
  using Bounds = WindowResults::Bounds;
  struct Place {
    std::string_view partition;
    KeyGroup group = 0;
  };

  WindowAggregate(const pb::WindowAggregateSpec& spec, const OperatorContext& context);

  // Decides under which time each row is kept. `times` holds the rows' ends at first. Lists the rows that count.
  virtual void Admit(const EncodedRows& partition_keys, std::vector<int64_t>& times,
                     std::vector<uint32_t>& admitted) = 0;
  // Items of so many bytes have been stored.
  virtual void Stored(Place place, int64_t time, size_t bytes) = 0;
  virtual void Fire(std::span<const TimeQueue::Item> timers, Watermark watermark, Output& out) = 0;

  // Emits the window from the items whose time lies within `times`, ends included. Erases those up to `erase_until`,
  // and returns whether any are left.
  bool Close(Place place, Bounds window, Bounds times, int64_t erase_until, Output& out);
  // Merges the items within `times` into one set at the last of them, if there are at least so many stored rows.
  // Emits them as `window` if `out` is given. Returns their size.
  size_t Compact(Place place, Bounds times, size_t least_rows, Bounds window = {}, Output* out = nullptr);
  // The buffer must be stored before the watermark reaches this.
  void NoteDeadline(Watermark deadline) { buffer_deadline_ = std::min(buffer_deadline_, deadline); }

  // Counts a row of the batch that is being admitted as late.
  void NoteLate(uint32_t row) {
    context_.counters.late_rows += row_counts_ != nullptr ? std::abs(row_counts_[row]) : 1;
  }

  const pb::WindowAggregateSpec spec_;
  const OperatorContext& context_;
  const WindowClock clock_;
  TimeQueue timers_;
  Watermark watermark_;  // All that is due at it has fired.

 private:
  bool HasSessions() const { return spec_.window().kind() == pb::Window::SESSION; }
  void AddToBuffer(const ChangeBatch& batch, const EncodedRows& partition_keys, RowList rows);
  std::vector<std::string> Load(Place place, Bounds times, Bounds window, PartialGroups* into);
  void EmitClosed(Output& out);

  const WindowCalls calls_;
  SortedTable items_;
  PartialGroups buffer_;
  Watermark buffer_deadline_ = kFinalWatermark;
  PartialGroups closed_;
  PartialGroups compacted_;
  WindowResults results_;

  const int64_t* row_counts_ = nullptr;  // Of a batch of partial results.
  std::vector<int64_t> times_;
  std::vector<uint32_t> admitted_;
  EncodedRows partition_keys_;
  EncodedRows values_keys_;
  EncodedRows keys_;
};

std::unique_ptr<Operator> MakeSliceAggregate(const pb::WindowAggregateSpec& spec, const OperatorContext& context);
std::unique_ptr<Operator> MakeSessionAggregate(const pb::WindowAggregateSpec& spec, const OperatorContext& context);

}  // namespace millrace
