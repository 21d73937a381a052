#pragma once

#include <string>
#include <vector>

#include "savepoints/flink/transfers.h"
#include "savepoints/tables/call_columns.h"

namespace millrace::savepoints {

// Where one of Flink's aggregates, with or without a window, keeps what our keys and calls need.
//
// Its accumulators lie side by side in one row, with one or two fields for each call. A count of rows follows if the
// input retracts and no call is COUNT(*). The values of a call, and those of each list of DISTINCT arguments, are maps
// of their own.
class FlinkAggregate {
 public:
  // Throws NoMatch.
  FlinkAggregate(std::span<const uint32_t> keys, const Repeated<pb::AggregateCall>& calls, bool input_retracts,
                 const OurNode& ours, const FlinkNode& theirs);

  // The leaves of our keys, and of the results of our calls.
  Terms KeyTerms(std::span<const Field> output) const;
  Terms ResultTerms(std::span<const Field> results) const;

  // The maps of values, whether or not our calls need them.
  std::set<std::string> MapStates() const;

  // A row of one of our tables begins with this.
  Json KeysOf(const FlinkEntry& entry) const;

  // Each takes the row of accumulators. The count is null if Flink has none.
  Json RowCount(const Json& accumulators) const;
  void AddSummary(size_t our_call, const CallColumns& columns, const Json& accumulators, Json& row) const;

  // Gives the arguments of each value that a call has taken in each group, with its copies, in the order in which they
  // came.
  using AddValue = absl::FunctionRef<void(const FlinkEntry& group, const Json& arguments, int64_t copies)>;
  void ForEachValue(size_t our_call, const std::string& accumulators_state, AddValue add) const;

  // The state with the values of a DISTINCT call, and how many times an entry of it counts for that call.
  std::string DistinctState(size_t our_call) const;
  int64_t CopiesOfDistinct(size_t our_call, const Json& value) const;

 private:
  struct Call {
    std::string function;
    bool retracts = false;
    size_t field = 0;  // Its first among the accumulators.
    std::optional<size_t> distinct;
    size_t place_in_distinct = 0;
  };

  Terms ReadCalls();
  void ForEachOrderedValue(size_t call, AddValue add) const;

  const FlinkNode& theirs_;
  bool retracts_;
  std::vector<Call> calls_;
  size_t distinct_lists_ = 0;
  std::optional<size_t> count_field_;
  std::vector<size_t> key_pairs_;  // For each of ours, Flink's.
  std::vector<size_t> call_pairs_;
};

}  // namespace millrace::savepoints
