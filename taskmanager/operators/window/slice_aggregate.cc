#include <algorithm>
#include <map>
#include <tuple>

#include "core/time/datetime.h"
#include "taskmanager/operators/timeline.h"
#include "taskmanager/operators/window/window_aggregate.h"

// Tumbling, hopping and cumulating windows, by slicing. Time is cut into slices so that each window is a run of whole
// slices. A row is aggregated into its one slice, however many windows hold it, and closing a window merges its slices.
// With HOP by 1 minute over 3, a row at 0:01:30 goes into the slice [1, 2) only:
//   at 0:02 the window [-1, 2) merges the slices that end at 0, 1 and 2
//   at 0:03 the window  [0, 3) merges those that end at 1, 2 and 3
//   at 0:04 the window  [1, 4) merges those that end at 2, 3 and 4, and deletes [1, 2), which no later window holds
// Each key group is a partition, with one timer for each window, so a key costs nothing but the merging of its items.
namespace millrace {
namespace {

class SliceAggregate final : public WindowAggregate {
 public:
  SliceAggregate(const pb::WindowAggregateSpec& spec, const OperatorContext& context)
      : WindowAggregate(spec, context), window_(spec_.window()) {}

 private:
  // A part of a slice is merged whenever it has doubled, so that its items do not pile up in a long window.
  struct Growth {
    size_t bytes = 0;
    size_t limit = 4 << 10;
  };

  static constexpr size_t kBytesPerGrowth = 96;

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

  void Stored(const Part& part, int64_t time, size_t bytes) override {
    SetTimer(part.place.group, FirstOpenEnd(time).value());
    if (growth_.size() * kBytesPerGrowth > context_.store.buffer_bytes()) ForgetSmallParts();
    Growth& growth = growth_[{time, part.place.group, part.lane, part.shard}];
    growth.bytes += bytes;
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
    const int64_t start = window_.kind() == pb::Window::CUMULATE ? CycleStart(end) : end - window_.size();
    if (window_.kind() == pb::Window::TUMBLE) return Close(place, {start, end}, {end, end}, end, out);
    if (window_.kind() == pb::Window::HOP)
      return Close(place, {start, end}, {start + 1, end}, start + window_.step(), out);
    if (end - start == window_.size()) return Close(place, {start, end}, {start + 1, end}, end, out);
    return EmitAndKeep(place, {start, end}, {start + 1, end}, out);
  }

  const pb::Window& window_;
  std::map<std::tuple<int64_t, KeyGroup, uint32_t, uint32_t>, Growth> growth_;
};

}  // namespace

std::unique_ptr<Operator> MakeSliceAggregate(const pb::WindowAggregateSpec& spec, const OperatorContext& context) {
  return std::make_unique<SliceAggregate>(spec, context);
}

}  // namespace millrace
