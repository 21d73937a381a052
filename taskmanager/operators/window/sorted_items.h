#pragma once

#include "state/external_sorter.h"
#include "taskmanager/operators/window/lanes.h"

namespace millrace {

// Brings the items of a window together by group, when they are too many to merge in memory at once. A group's items
// come lane after lane. Within a lane they keep their order, unless its calls do not depend on it: then equal values
// are brought together too, so that a single group may be larger than memory. For SUM(n) and COUNT(DISTINCT v):
//
//   added    lane 0: (b) (a) (b)    lane 1: (a, 2) (b, 1) (a, 1) (a, 2)
//   drained  (a) (a, 1) (a, 2) (a, 2)   (b) (b) (b, 1)
class SortedItems {
 public:
  // What an item is the first of. The items before a new value may be folded, and those before a new group emitted.
  enum class Start : uint8_t { kNothing, kValue, kGroup };

  SortedItems(const std::deque<Lane>& lanes, KeyedStore& store);

  // Takes items end to end.
  void Add(uint32_t lane, std::string_view items);
  void Drain(absl::FunctionRef<void(uint32_t lane, std::string_view item, Start start)> visit);

 private:
  struct LaneKey {
    std::vector<Column> group;   // Scratch columns, for finding where the group's part of a key ends.
    std::vector<Column> values;  // The same for the values that the lane is sorted by.
  };

  const std::deque<Lane>& lanes_;
  std::vector<LaneKey> lane_keys_;
  ExternalSorter sorter_;
  Buffer key_;
  Buffer value_;
};

}  // namespace millrace
