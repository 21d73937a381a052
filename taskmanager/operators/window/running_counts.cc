#include "taskmanager/operators/window/running_counts.h"

#include "state/keyed_store.h"

namespace millrace {
namespace {

// Counting begins at about 400 items, and ends well below that.
constexpr size_t kLeastBytesToCount = 8 << 10;
constexpr int64_t kLeastItemsToKeepCounting = 64;

}  // namespace

RunningCounts::RunningCounts(const std::deque<Lane>& lanes, bool input_retracts, KeyedStore& store)
    : lanes_(lanes), store_(store) {
  for (uint32_t lane = 1; lane < lanes.size(); ++lane) {
    if (DistinctCounts::Suits(lanes[lane], input_retracts)) counted_lanes_.push_back(lane);
  }
}

bool RunningCounts::IsWanted(KeyGroup group, int64_t end) const {
  const auto next_attempt = next_attempts_.find(group);
  return windows_.contains(group) && (next_attempt == next_attempts_.end() || end >= next_attempt->second);
}

void RunningCounts::NoteMerged(KeyGroup group, size_t item_bytes) {
  if (!counted_lanes_.empty() && item_bytes >= kLeastBytesToCount) windows_.try_emplace(group);
}

const LaneCounts* RunningCounts::MoveTo(KeyGroup group, Bounds bounds, int64_t window_size, ItemScan scan) {
  if (const Bounds last = windows_.at(group).bounds; last.start != bounds.start || last.end > bounds.end) Forget(group);
  Window& window = windows_[group];
  if (window.lanes.empty()) {
    window.bounds = {bounds.start, bounds.start};
    window.lanes.resize(lanes_.size());
    for (const uint32_t lane : counted_lanes_) {
      window.lanes[lane] = std::make_unique<DistinctCounts>(lanes_[lane], lanes_[0].types.size());
    }
  }
  if (ApplyAll(window, {std::exchange(window.bounds.end, bounds.end) + 1, bounds.end}, 1, scan)) return &window.lanes;
  Forget(group);
  next_attempts_[group] = bounds.end + window_size;
  return nullptr;
}

void RunningCounts::DropUntil(KeyGroup group, int64_t time, ItemScan scan) {
  Window& window = windows_.at(group);
  const bool fits = ApplyAll(window, {std::exchange(window.bounds.start, time) + 1, time}, -1, scan);
  if (!fits || window.items < kLeastItemsToKeepCounting) Forget(group);
}

void RunningCounts::NoteStored(KeyGroup group, uint32_t lane, int64_t time, std::string_view items) {
  const auto found = windows_.find(group);
  if (found == windows_.end()) return;
  Window& window = found->second;
  if (window.lanes.empty() || !window.lanes[lane] || time <= window.bounds.start || time > window.bounds.end) return;
  if (!Apply(window, lane, items, 1) || !Settle(window, lane, 1)) Forget(group);
}

bool RunningCounts::TakeNeedForMerging(KeyGroup group) {
  constexpr int64_t kItemsPerValue = 4;
  constexpr int64_t kLeastItems = 256;
  Window& window = windows_.at(group);
  int64_t values = 0;
  for (const uint32_t lane : counted_lanes_) values += static_cast<int64_t>(window.lanes[lane]->value_count());
  if (window.items < kLeastItems + kItemsPerValue * values) return false;
  window.items = values;
  return true;
}

void RunningCounts::Forget(KeyGroup group) {
  const auto found = windows_.find(group);
  if (found == windows_.end()) return;
  for (const auto& counts : found->second.lanes) bytes_ -= counts ? counts->bytes() : 0;
  windows_.erase(found);
}

bool RunningCounts::ApplyAll(Window& window, Bounds times, int64_t sign, ItemScan scan) {
  for (const uint32_t lane : counted_lanes_) {
    bool fits = true;
    scan(lane, times, [&](std::string_view items) {
      fits = Apply(window, lane, items, sign);
      return fits;
    });
    if (!fits || !Settle(window, lane, sign)) return false;
  }
  return true;
}

bool RunningCounts::Apply(Window& window, uint32_t lane, std::string_view items, int64_t sign) {
  // A lane of values has no partial results in its items.
  for (ByteReader in(items); !in.AtEnd();) {
    const std::string_view key = in.ReadSized();
    keys_.Add(key);
    key_bytes_ += key.size();
    rows_.push_back(sign * static_cast<int64_t>(in.ReadVarint()));
  }
  return (rows_.size() < kBatchRows && key_bytes_ < kBatchBytes / 4) || Settle(window, lane, sign);
}

bool RunningCounts::Settle(Window& window, uint32_t lane, int64_t sign) {
  if (rows_.empty()) return true;
  DistinctCounts& counts = *window.lanes[lane];
  const size_t before = counts.bytes();
  counts.Apply(keys_, rows_);
  bytes_ += counts.bytes() - before;
  window.items += sign * std::ssize(rows_);
  keys_.Clear();
  rows_.clear();
  key_bytes_ = 0;
  return bytes_ <= store_.memo_bytes();
}

}  // namespace millrace
