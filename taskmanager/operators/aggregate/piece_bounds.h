#pragma once

#include <absl/container/flat_hash_map.h>

#include "taskmanager/operators/aggregate/aggregate_calls.h"

namespace millrace {

// Decides how many rows are aggregated at once, so that their results are of a bounded size. A result can be far larger
// than a row: 4,096 short rows of a group whose LISTAGG has 1 MB would have 4 GB of results. Sizes are estimated before
// any result is computed, from the accumulators and from the arguments that they are about to be given.
class PieceBounds {
 public:
  enum Results : uint8_t { kAfterEachRow, kOncePerGroup };

  PieceBounds(const AggregateCalls& calls, Results results) : calls_(calls), results_(results) {}

  // Counts a row. No row of this piece may have been applied to its group yet.
  void Add(Entry& group, size_t argument_bytes);
  bool IsFull() const;
  void Clear();

 private:
  const AggregateCalls& calls_;
  const Results results_;
  absl::flat_hash_map<const Entry*, size_t> result_bytes_;  // Of each group, after the rows that were counted.
  size_t bytes_ = 0;
};

// Passes the groups to `take` in pieces whose results are of a bounded size.
void ForEachPieceOfResults(const AggregateCalls& calls, std::span<Entry* const> groups,
                           absl::FunctionRef<void(std::span<Entry* const>)> take);

}  // namespace millrace
