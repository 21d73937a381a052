#pragma once

#include "state/tables/sorted_table.h"
#include "state/tables/time_queue.h"
#include "taskmanager/operators/window/sorted_items.h"
#include "taskmanager/operators/window/window_results.h"

namespace millrace {

// What the aggregates over slices, over sessions and with early or late firing share. Rows are summed up in a buffer,
// whose groups are then appended to a table as items, under a partition and a time, without a read. A window's items
// are merged only when it closes: in a hash table if one partition has few of them, and otherwise through SortedItems.
class WindowAggregate : public Operator {
 public:
  void Process(Port, const ChangeBatch& batch, Output& out) final;
  Watermark AdvanceTime(Watermark watermark, Output& out) final;
  void Flush(Output&) final;

  // For a savepoint that is being written: adds rows to one lane only. They have the columns of the input, then a count
  // of the rows that each stands for, and then the partial results of the lane's merged calls.
  void Seed(size_t lane, const ChangeBatch& batch, Output& out);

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
  // Called after items have been stored in a part.
  virtual void Stored(const Part& part, int64_t time, std::string_view items) = 0;
  // Gives Close the part's stored rows within `times`, or fewer that merge to the same, under a key of the latest time.
  // Returns false if the visitor has, or if it would have to hold more than `most_bytes`.
  virtual bool ScanToClose(const Part& part, Bounds times, size_t /*most_bytes*/, SortedTable::Visitor visit) {
    return ScanChunks(part, times, visit);
  }
  virtual void Fire(std::span<const TimeQueue::Item> timers, Watermark watermark, Output& out) = 0;

  // Emits the window from the items whose time lies within `times`, ends included. Erases those up to `erase_until`,
  // and returns whether any are left.
  bool Close(KeyedPartition place, Bounds window, Bounds times, int64_t erase_until, Output& out);
  // Emits the window from the items within `times`, and leaves them merged. Returns whether there were any. This,
  // Compact and CompactScattered may yield to the store. Close and Discard leave the caller's handles alone.
  bool EmitAndKeep(KeyedPartition place, Bounds window, Bounds times, Output& out);
  // Calls `emit`, for which the lanes that have counts are left out, and give their results from those.
  void WithCounts(const LaneCounts& counts, Output& out, absl::FunctionRef<void()> emit);
  // The parts of all lanes, but for those that WithCounts leaves out.
  std::vector<Part> PartsOf(KeyedPartition place) const;
  // Returns false if the visitor has.
  bool ScanChunks(const Part& part, Bounds times, SortedTable::Visitor visit);
  // Erases the part's items within `times` up to `erase_until`, and returns whether any within `times` are left.
  bool EraseChunks(const Part& part, Bounds times, int64_t erase_until);
  // Erases the items within `times`.
  void Discard(KeyedPartition place, Bounds times);
  // Merges the items within `times` into one set, and returns its size.
  size_t Compact(const Part& part, Bounds times);
  // Compacts each part of a partition whose items take more than a few stored rows. It leaves a part whose
  // items are large as it is, unless told otherwise.
  void CompactScattered(KeyedPartition place, Bounds times, bool even_if_large);
  // The buffer must be stored before the watermark reaches this.
  void NoteDeadline(int64_t deadline) { buffer_deadline_ = std::min(buffer_deadline_, deadline); }

  // How much of its items the last window has loaded. If they were too many, it is where the loading has stopped.
  size_t loaded_bytes() const { return loaded_bytes_; }

  // Counts a row of the batch that is being admitted as late.
  void NoteLate(uint32_t row) {
    context_.DropLate(0, *admitting_, row, row_counts_ != nullptr ? std::abs(row_counts_[row]) : 1);
  }

  const pb::WindowAggregateSpec spec_;
  const OperatorContext& context_;
  const WindowClock clock_;
  TimeQueue timers_;
  Watermark watermark_;  // All that is due at it has fired.
  std::deque<Lane> lanes_;

 private:
  // Whether each value of the partition keys is a partition. Otherwise each key group is one.
  bool PartitionsByKey() const { return spec_.window().kind() == pb::Window::SESSION || spec_.has_firing(); }
  std::string_view KeyOf(const Part& part);
  SortedTable::Partition& Find(const Part& part);
  ChangeBatch AdmitRows(const ChangeBatch& batch);
  void AddToBuffer(Lane& lane, const ChangeBatch& batch, std::optional<uint32_t> partials);
  void StoreBuffer(uint32_t lane);
  enum class LoadFor : uint8_t { kRewriting, kClosing };
  bool Load(std::span<const Part> parts, Bounds times, LoadFor purpose = LoadFor::kRewriting);
  size_t Rewrite(const Part& part, size_t part_index, Bounds times, Bounds window);
  size_t StoreCompacted(const Part& part, Bounds times);
  void Sort(const Part& part, Bounds times, SortedItems& sorted);
  size_t CompactLarge(const Part& part, Bounds times);
  void EmitLarge(std::span<const Part> parts, Bounds window, Bounds times, Output& out);
  void AddToClosed(uint32_t lane, Bounds window, std::string_view items);
  void FoldIfFull(uint32_t lane);
  void EmitClosedIfFull(Output& out);
  void EmitClosed(Output& out);

  std::deque<SortedTable> items_;  // For each lane.
  int64_t buffer_deadline_ = INT64_MAX;
  WindowResults results_;
  size_t closed_bytes_ = 0;  // Of the items whose results are still to be emitted.

  // The stored rows that Load has copied, part after part.
  EncodedRows loaded_keys_;
  EncodedRows loaded_chunks_;
  size_t loaded_bytes_ = 0;
  std::vector<size_t> loaded_starts_;  // The first of each part, and then their count.

  const ChangeBatch* admitting_ = nullptr;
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
