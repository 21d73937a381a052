#pragma once

#include <map>

#include "taskmanager/operators/window/distinct_counts.h"
#include "taskmanager/operators/window/window_results.h"

namespace millrace {

// Carries the distinct counts of each key group from one HOP or CUMULATE window to the next, so that a step costs the
// slices that enter and leave, and not all the window's values.
//
// The counts are in memory only, and the stored items remain the truth. After a restore they are made again from those.
// A key group whose counts do not fit in KeyedStore::memo_bytes goes without for the length of a window. One with few
// items goes without too, since it is quicker to merge them together with those of other key groups.
class RunningCounts {
 public:
  using Bounds = WindowResults::Bounds;
  // Gives a lane's stored items whose time lies within the bounds, while the visitor returns true.
  using ItemScan = absl::FunctionRef<void(uint32_t lane, Bounds times, absl::FunctionRef<bool(std::string_view)>)>;

  RunningCounts(const std::deque<Lane>& lanes, bool input_retracts, KeyedStore& store);

  // Whether the key group's window with this end should be counted.
  bool IsWanted(KeyGroup group, int64_t end) const;
  // Takes the size of the items of a window that has been merged without counts.
  void NoteMerged(KeyGroup group, size_t item_bytes);

  // The counts of a window that is wanted, or null if they do not fit. They last until the next call.
  const LaneCounts* MoveTo(KeyGroup group, Bounds window, int64_t window_size, ItemScan scan);
  // Subtracts the slices up to this time, before their items are erased.
  void DropUntil(KeyGroup group, int64_t time, ItemScan scan);
  // Takes items that have just been stored, and may be late for a window that is counted already.
  void NoteStored(KeyGroup group, uint32_t lane, int64_t time, std::string_view items);
  // Whether the stored items are several times as many as the values. If so, it expects them to be merged.
  bool TakeNeedForMerging(KeyGroup group);
  void Forget(KeyGroup group);

 private:
  struct Window {
    Bounds bounds;  // The counted slices end after its start, and by its end.
    LaneCounts lanes;
    int64_t items = 0;  // About how many are stored.
  };

  // These return whether the counts still fit. If not, the window must be given up.
  bool ApplyAll(Window& window, Bounds times, int64_t sign, ItemScan scan);
  bool Apply(Window& window, uint32_t lane, std::string_view items, int64_t sign);
  bool Settle(Window& window, uint32_t lane, int64_t sign);

  const std::deque<Lane>& lanes_;
  KeyedStore& store_;
  std::vector<uint32_t> counted_lanes_;
  std::map<KeyGroup, Window> windows_;  // Of the groups that are wanted. One without lanes is still to be counted.
  std::map<KeyGroup, int64_t> next_attempts_;  // The first window end at which a group that did not fit tries again.
  size_t bytes_ = 0;

  // The items that Settle is to apply.
  EncodedRows keys_;
  std::vector<int64_t> rows_;
  size_t key_bytes_ = 0;
};

}  // namespace millrace
