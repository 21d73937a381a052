#pragma once

#include "state/tables/sorted_table.h"
#include "state/tables/time_queue.h"
#include "taskmanager/operators/window/window_results.h"

namespace millrace {

// What the aggregates over slices, over sessions and with early or late firing share. Rows are summed up in a buffer,
// whose groups are then appended to a table as items, under a partition and a time, without a read. A window's items
// are merged only when it closes, so memory must hold the groups of one window in one partition.
class WindowAggregate : public Operator {
 public:
  void Process(Port, const ChangeBatch& batch, Output& out) final;
  Watermark AdvanceTime(Watermark watermark, Output& out) final;
  void Flush(Output&) final;

 protected:
  using Bounds = WindowResults::Bounds;
  struct KeyedPartition {
    std::string_view partition;
    KeyGroup group = 0;
  };
  // The items of one shard of one lane in a partition.
  struct Part {
    KeyedPartition place;
    uint32_t lane = 0;
    uint32_t shard = 0;
  };

  WindowAggregate(const pb::WindowAggregateSpec& spec, const OperatorContext& context);

  // Decides under which time each row is kept. `times` holds the rows' ends at first. Lists the rows that count.
  virtual void Admit(const EncodedRows& partition_keys, std::vector<int64_t>& times,
                     std::vector<uint32_t>& admitted) = 0;
  // The rows that were admitted are in the buffer.
  virtual void AfterBatch(Output&) {}
  // Called after `bytes` of items have been stored in a part.
  virtual void Stored(const Part& part, int64_t time, size_t bytes) = 0;
  virtual void Fire(std::span<const TimeQueue::Item> timers, Watermark watermark, Output& out) = 0;

  // Emits the window from the items whose time lies within `times`, ends included. Erases those up to `erase_until`,
  // and returns whether any are left.
  bool Close(KeyedPartition place, Bounds window, Bounds times, int64_t erase_until, Output& out);
  // Emits the window from the items within `times`, and leaves them merged. Returns whether there were any.
  bool EmitAndKeep(KeyedPartition place, Bounds window, Bounds times, Output& out);
  // Erases the items within `times`.
  void Discard(KeyedPartition place, Bounds times);
  // Merges the items within `times` into one set at the last of them, and returns its size.
  size_t Compact(const Part& part, Bounds times);
  // Compacts each part of a partition whose items take more than a few stored rows.
  void CompactScattered(KeyedPartition place, Bounds times);
  // The buffer must be stored before the watermark reaches this.
  void NoteDeadline(int64_t deadline) { buffer_deadline_ = std::min(buffer_deadline_, deadline); }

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
  // Whether each value of the partition keys is a partition. Otherwise each key group is one.
  bool PartitionsByKey() const { return spec_.window().kind() == pb::Window::SESSION || spec_.has_firing(); }
  std::vector<Part> PartsOf(KeyedPartition place) const;
  SortedTable::Partition& Find(const Part& part);
  void AddToBuffer(Lane& lane, const ChangeBatch& batch);
  void StoreBuffer(uint32_t lane);
  std::vector<std::string> Load(const Part& part, Bounds times, Bounds window, PartialGroups* into);
  size_t Rewrite(const Part& part, Bounds times, Bounds window);
  void EmitClosed(Output& out);

  std::deque<Lane> lanes_;
  std::deque<SortedTable> items_;  // For each lane.
  int64_t buffer_deadline_ = INT64_MAX;
  WindowResults results_;

  const int64_t* row_counts_ = nullptr;  // The row counts in a batch of partial results.
  std::vector<int64_t> times_;
  std::vector<uint32_t> admitted_;
  EncodedRows partition_keys_;
  EncodedRows values_keys_;
  EncodedRows shard_keys_;
  EncodedRows keys_;
  Buffer scratch_;
};

std::unique_ptr<Operator> MakeSliceAggregate(const pb::WindowAggregateSpec& spec, const OperatorContext& context);
std::unique_ptr<Operator> MakeFiringAggregate(const pb::WindowAggregateSpec& spec, const OperatorContext& context);
std::unique_ptr<Operator> MakeSessionAggregate(const pb::WindowAggregateSpec& spec, const OperatorContext& context);

}  // namespace millrace
