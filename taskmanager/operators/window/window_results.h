#pragma once

#include "taskmanager/operators/window/partial_groups.h"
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

  WindowResults(const pb::WindowAggregateSpec& spec, const WindowCalls& calls, const OperatorContext& context);

  // Leaves out groups that have no rows.
  void Emit(PartialGroups& merged, Output& out);

 private:
  void FoldValues(PartialGroups& merged, std::span<Entry* const> parts, EntryMap& seen);
  void EmitGroups(PartialGroups& source, Output& out);
  ChangeBatch DecodeKeys(std::span<ByteReader> keys, size_t first, size_t count) const;

  const WindowCalls& calls_;
  const bool has_start_;
  WindowColumns columns_;
  // With calls by value, the groups without the values, and beside them the accumulators of those calls.
  PartialGroups folded_;
  AggregateCalls value_calls_;
  EntryMap value_groups_;
};

}  // namespace millrace
