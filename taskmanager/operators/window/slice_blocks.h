#pragma once

#include <map>
#include <tuple>

#include "taskmanager/operators/window/window_results.h"

namespace millrace {

// The merged partial results of runs of 4, 16, 64 and more steps of a HOP, so that a window of many steps is merged
// from a few blocks. A block starts at a multiple of its length, and is merged from four shorter ones when it is first
// needed:
//
//   steps 3 to 22 are   3   4-7   8-11   12-15   16-19   20   21   22
//   steps 0 to 20 are   0-15   16-19   20
//
// The blocks are in memory only, as far as they fit in KeyedStore::memo_bytes. The stored items remain the truth.
class SliceBlocks {
 public:
  using Bounds = WindowResults::Bounds;
  using ItemVisitor = absl::FunctionRef<bool(std::string_view items)>;
  // Gives the stored items whose time lies within the bounds, while the visitor returns true.
  using ItemScan = absl::FunctionRef<void(Bounds times, ItemVisitor)>;

  // Whether the calls give the same results however their partial results are grouped. Those of floats do not.
  static bool Suits(const LaneShape& lane);

  // `merged` is scratch space.
  SliceBlocks(const pb::Window& window, PartialGroups& merged, KeyedStore& store);

  // Gives, in order, items that stand for the slices which end after `span.start` and by `span.end`. The span begins
  // at a step. Returns false if the visitor has, or if a block has more than `most_bytes` to merge.
  bool Visit(KeyGroup group, Bounds span, size_t most_bytes, ItemScan scan, ItemVisitor visit);
  // Drops the blocks that hold the slice with this end, which has changed.
  void Invalidate(KeyGroup group, int64_t time);
  // Drops the blocks that begin before this time.
  void DropBefore(KeyGroup group, int64_t time);

 private:
  struct Request;
  using Blocks = std::map<std::tuple<KeyGroup, int64_t, int64_t>, std::string>;  // By group, start and length.

  bool VisitBlock(const Request& request, int64_t start, int64_t length, ItemVisitor visit);
  std::optional<std::string> Merge(const Request& request, int64_t start, int64_t length);
  void Drop(Blocks::iterator block);

  const pb::Window& window_;
  PartialGroups& merged_;
  KeyedStore& store_;
  Blocks blocks_;
  size_t bytes_ = 0;
};

}  // namespace millrace
