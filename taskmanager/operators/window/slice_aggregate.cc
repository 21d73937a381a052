#include <algorithm>
#include <map>
#include <tuple>

#include "core/time/datetime.h"
#include "taskmanager/operators/timeline.h"
#include "taskmanager/operators/window/running_counts.h"
#include "taskmanager/operators/window/slice_blocks.h"
#include "taskmanager/operators/window/window_aggregate.h"

// Tumbling, hopping and cumulating windows, by slicing. Time is cut into slices so that each window is a run of whole
// slices. A row is aggregated into its one slice, however many windows hold it, and closing a window merges its slices.
// With HOP by 1 minute over 3, a row at 0:01:30 goes into the slice [1, 2) only:
//   at 0:02 the window [-1, 2) merges the slices that end at 0, 1 and 2
//   at 0:03 the window  [0, 3) merges those that end at 1, 2 and 3
//   at 0:04 the window  [1, 4) merges those that end at 2, 3 and 4, and deletes [1, 2), which no later window holds
// Each key group is a partition, with one timer for each window, so a key costs nothing but the merging of its items.
//
// A step does not merge all its slices anew. CUMULATE stores the partial results of its last step, a long HOP keeps
// them for runs of slices (SliceBlocks), and both carry their distinct counts along (RunningCounts).
namespace millrace {
namespace {

class SliceAggregate final : public WindowAggregate {
 public:
  SliceAggregate(const pb::WindowAggregateSpec& spec, const OperatorContext& context)
      : WindowAggregate(spec, context), window_(spec_.window()) {
    if (window_.kind() == pb::Window::TUMBLE) return;
    const int64_t steps = window_.size() / window_.step();
    if (steps >= kLeastStepsForCounts) counts_.emplace(lanes_, spec.input_retracts(), context.store);
    if (window_.kind() == pb::Window::HOP && steps >= kLeastStepsForBlocks && SliceBlocks::Suits(lanes_[0].shape)) {
      blocks_.emplace(window_, lanes_[0].compacted, context.store);
    }
  }

 private:
  // A part of a slice is merged whenever it has doubled, so that its items do not pile up in a long window.
  struct Growth {
    size_t bytes = 0;
    size_t limit = 4 << 10;
  };

  static constexpr size_t kBytesPerGrowth = 96;
  static constexpr int64_t kLeastStepsForCounts = 3;
  static constexpr int64_t kLeastStepsForBlocks = 12;

  int64_t CycleStart(int64_t end) const { return end - 1 - FloorMod(end - 1 - window_.offset(), window_.size()); }

  // The ends of the first and the last window that hold a slice. With gaps between windows there may be none.
  Bounds EndsOf(int64_t slice_end) const {
    if (window_.kind() == pb::Window::TUMBLE) return {slice_end, slice_end};
    if (window_.kind() == pb::Window::CUMULATE) return {slice_end, CycleStart(slice_end) + window_.size()};
    const int64_t last = slice_end - 1 - FloorMod(slice_end - 1 - window_.offset(), window_.step()) + window_.size();
    return {last - FloorDiv(last - slice_end, window_.step()) * window_.step(), last};
  }

  // The end of the first window that holds the slice and is still open.
  std::optional<int64_t> FirstOpenEnd(int64_t slice_end) const {
    const auto [first, last] = EndsOf(slice_end);
    if (first > last || clock_.Deadline(last) <= watermark_) return std::nullopt;
    int64_t closed = -1;  // Both count steps from the first.
    int64_t open = (last - first) / window_.step();
    while (open - closed > 1) {
      const int64_t middle = (closed + open) / 2;
      if (clock_.Deadline(first + middle * window_.step()) <= watermark_) {
        closed = middle;
      } else {
        open = middle;
      }
    }
    return first + open * window_.step();
  }

  void Admit(const EncodedRows&, std::vector<int64_t>& times, std::vector<uint32_t>& admitted) override {
    std::optional<int64_t> open;
    for (uint32_t row = 0; row < times.size(); ++row) {
      if (row == 0 || times[row] != times[row - 1]) {
        open = FirstOpenEnd(times[row]);
        if (open) NoteDeadline(clock_.Deadline(*open));
      }
      if (open) {
        admitted.push_back(row);
      } else if (const Bounds ends = EndsOf(times[row]); ends.start <= ends.end) {
        NoteLate(row);
      }
    }
  }

  void Stored(const Part& part, int64_t time, std::string_view items) override {
    if (counts_) counts_->NoteStored(part.place.group, part.lane, time, items);
    if (blocks_ && part.lane == 0) blocks_->Invalidate(part.place.group, time);
    SetTimer(part.place.group, FirstOpenEnd(time).value());
    if (growth_.size() * kBytesPerGrowth > context_.store.buffer_bytes()) ForgetSmallParts();
    Growth& growth = growth_[{time, part.place.group, part.lane, part.shard}];
    growth.bytes += items.size();
    if (growth.bytes <= growth.limit) return;
    growth.bytes = Compact(part, {time, time});
    growth.limit = Growth().limit + 2 * growth.bytes;
  }

  // With very many open slices, only the larger half of the parts are followed. The others are merged later.
  void ForgetSmallParts() {
    std::vector<size_t> sizes;
    for (const auto& [part, growth] : growth_) sizes.push_back(growth.bytes);
    const auto median = sizes.begin() + static_cast<std::ptrdiff_t>(sizes.size() / 2);
    std::ranges::nth_element(sizes, median);
    std::erase_if(growth_, [&](const auto& each) { return each.second.bytes <= *median; });
  }

  void SetTimer(KeyGroup group, int64_t end) { timers_.Put(group, clock_.Deadline(end), TimeKey(end)); }

  void Fire(std::span<const TimeQueue::Item> timers, Watermark, Output& out) override {
    for (const TimeQueue::Item& timer : timers) {
      context_.store.YieldIfDue();
      const std::string partition = TimeKey(timer.group);
      const int64_t end = TimeOfKey(timer.key);
      if (CloseWindow({partition, timer.group}, end, out)) SetTimer(timer.group, end + window_.step());
      growth_.erase(growth_.begin(), growth_.lower_bound({end + 1, 0, 0, 0}));
    }
  }

  // Returns whether the next window has items already.
  bool CloseWindow(KeyedPartition place, int64_t end, Output& out) {
    const Bounds window{window_.kind() == pb::Window::CUMULATE ? CycleStart(end) : end - window_.size(), end};
    const bool is_counted = counts_ && counts_->IsWanted(place.group, window.end);
    const bool has_next = is_counted ? EmitCounted(place, window, out) : Emit(place, window, out);
    if (counts_ && !is_counted && has_next) counts_->NoteMerged(place.group, loaded_bytes());
    if (blocks_) blocks_->DropBefore(place.group, has_next ? LastExpiring(window) + window_.step() : INT64_MAX);
    return has_next;
  }

  // The latest time of a slice that no later window holds.
  int64_t LastExpiring(Bounds window) const {
    if (window_.kind() == pb::Window::HOP) return window.start + window_.step();
    return window.end - window.start == window_.size() ? window.end : window.start;
  }

  bool Emit(KeyedPartition place, Bounds window, Output& out) {
    const Bounds times{window_.kind() == pb::Window::TUMBLE ? window.end : window.start + 1, window.end};
    if (LastExpiring(window) == window.start) return EmitAndKeep(place, window, times, out);
    return Close(place, window, times, LastExpiring(window), out);
  }

  bool EmitCounted(KeyedPartition place, Bounds window, Output& out) {
    const std::vector<Part> parts = PartsOf(place);
    const auto scan = [&](uint32_t lane, Bounds times, SliceBlocks::ItemVisitor visit) {
      for (const Part& part : parts) {
        if (part.lane == lane && !ScanItems(part, times, visit)) return;
      }
    };
    const LaneCounts* counts = counts_->MoveTo(place.group, window, window_.size(), scan);
    if (counts == nullptr) return Emit(place, window, out);
    std::vector<Part> counted;
    std::ranges::copy_if(parts, std::back_inserter(counted),
                         [&](const Part& part) { return (*counts)[part.lane] != nullptr; });
    bool has_next = false;
    WithCounts(*counts, out, [&] { has_next = Emit(place, window, out); });

    const Bounds times{window.start + 1, window.end};
    const int64_t last_expiring = LastExpiring(window);
    if (!has_next) {
      counts_->Forget(place.group);
    } else if (last_expiring > window.start) {
      counts_->DropUntil(place.group, last_expiring, scan);
    } else if (counts_->TakeNeedForMerging(place.group)) {
      for (const Part& part : counted) Compact(part, times);
    }
    if (last_expiring == window.start) return has_next;
    for (const Part& part : counted) EraseChunks(part, times, last_expiring);
    return has_next;
  }

  bool ScanItems(const Part& part, Bounds times, SliceBlocks::ItemVisitor visit) {
    return ScanChunks(part, times, [&](std::string_view, std::string_view items) { return visit(items); });
  }

  // The slices that expire are given as they are stored, so that Close erases them.
  bool ScanToClose(const Part& part, Bounds times, size_t most_bytes, SortedTable::Visitor visit) override {
    if (!blocks_ || part.lane != 0) return ScanChunks(part, times, visit);
    const int64_t last_expiring = LastExpiring({times.start - 1, times.end});
    if (!ScanChunks(part, {times.start, last_expiring}, visit)) return false;
    const std::string key = TimeKey(times.end);
    return blocks_->Visit(
        part.place.group, {last_expiring, times.end}, most_bytes,
        [&](Bounds some, SliceBlocks::ItemVisitor take) { ScanItems(part, some, take); },
        [&](std::string_view items) { return visit(key, items); });
  }

  const pb::Window& window_;
  std::optional<RunningCounts> counts_;
  std::optional<SliceBlocks> blocks_;
  std::map<std::tuple<int64_t, KeyGroup, uint32_t, uint32_t>, Growth> growth_;
};

}  // namespace

std::unique_ptr<Operator> MakeSliceAggregate(const pb::WindowAggregateSpec& spec, const OperatorContext& context) {
  return std::make_unique<SliceAggregate>(spec, context);
}

}  // namespace millrace
