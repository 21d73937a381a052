#pragma once

#include "taskmanager/operators/window/distinct_counts.h"
#include "taskmanager/operators/window/lanes.h"
#include "taskmanager/operators/window/window_columns.h"

namespace millrace {

// Turns the merged groups of closed windows into rows.
class WindowResults {
 public:
  // The tag that groups must have.
  struct Bounds {
    int64_t start = 0;
    int64_t end = 0;

    std::string_view AsTag() const { return {reinterpret_cast<const char*>(this), sizeof(*this)}; }
  };

  WindowResults(const pb::WindowAggregateSpec& spec, const std::deque<Lane>& lanes, const OperatorContext& context);

  // Applies the calls of a lane after the first to some whole shards of its values.
  void Fold(size_t lane, PartialGroups& values);
  // Takes the groups of the first lane, once all their values have been folded. Leaves out those that have no rows.
  void Emit(PartialGroups& groups, Output& out);
  // From now on, the lanes that have counts here give their results from those, and need no Fold. Null ends that.
  void UseCounts(const LaneCounts* counts) { counts_ = counts; }
  bool HasCounts(size_t lane) const { return counts_ != nullptr && (*counts_)[lane] != nullptr; }

 private:
  // The accumulators of one lane's calls, under the keys of the first lane's groups.
  struct Folded {
    Folded(const Lane& lane, KeyedStore& store);

    AggregateCalls calls;
    EntryMap groups;
  };

  void FoldPiece(size_t lane, std::span<Entry* const> values, EntryMap& seen);
  void EmitPiece(PartialGroups& source, std::span<Entry* const> groups, Output& out);

  const std::deque<Lane>& lanes_;
  const bool has_start_;
  const size_t call_count_;
  WindowColumns columns_;
  std::deque<Folded> folded_;  // For each lane after the first.
  const LaneCounts* counts_ = nullptr;
};

}  // namespace millrace
