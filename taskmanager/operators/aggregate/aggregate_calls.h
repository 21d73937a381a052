#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "proto/convert.h"
#include "proto/operators/aggregate.pb.h"
#include "taskmanager/operators/aggregate/distinct_values.h"
#include "taskmanager/operators/aggregate/group_layout.h"

namespace millrace {

// The aggregate calls of one operator, with their FILTER and DISTINCT. It applies batches to groups that the
// operator has looked up, a call at a time.
class AggregateCalls {
 public:
  // DISTINCT calls, and MIN and MAX over retractions, declare tables in the store.
  AggregateCalls(const Repeated<pb::AggregateCall>& calls, bool input_retracts, KeyedStore& store, Millis ttl);

  const GroupLayout& layout() const { return layout_; }
  // Takes the saved accumulators of one group from `in`, as an earlier query had them, and appends today's.
  void Migrate(const ColumnMap& map, ByteReader& in, std::string& out) const;
  // An empty column for the results of each call.
  std::vector<Column> MakeResults() const { return MakeColumns(result_types_); }

  // Whether any result has no fixed width, and whether any can be as large as all the rows of its group.
  bool has_wide_results() const { return !wide_calls_.empty(); }
  bool collects() const { return collects_; }
  // About how large the group's wide results are.
  size_t ResultBytes(Entry& group) const;
  // About how large the row's arguments to the calls with wide results are.
  size_t ArgumentBytes(const ChangeBatch& batch, size_t row) const;

  // Takes a group and a step for each row. Unless `running` is empty, appends each call's result after each row.
  // A PieceBounds says how many rows to give it then. Like MergePartials, it throws if a group has collected more than
  // a result may hold. If `wanted` has rows, the results after the others are not read.
  void Update(const ChangeBatch& batch, std::span<Entry* const> groups, std::span<const Step> steps,
              std::span<Column> running, RowList wanted = {});

  // A BYTES column for each call, and the way back.
  std::vector<ColumnPtr> SavePartials(std::span<Entry* const> groups) const;
  void MergePartials(std::span<const ColumnPtr> partials, std::span<Entry* const> groups);
  // For groups that lie in no table, so that their lists cannot spill. Throws if one takes too much of the budget.
  void CheckUnspilledValues(std::span<Entry* const> groups) const;

 private:
  struct Call {
    std::vector<uint32_t> args;
    std::optional<uint32_t> filter;
    DistinctValues* distinct = nullptr;
    size_t place_in_distinct = 0;
    std::string name;
    bool collects = false;
  };

  void ShareDistinctTables(const Repeated<pb::AggregateCall>& calls, bool input_retracts, KeyedStore& store,
                           Millis ttl);
  std::span<const Step> StepsOf(const Call& call, const ChangeBatch& batch, std::span<const Step> steps);
  void CheckResultSizes(std::span<Entry* const> groups) const;

  const KeyedStore& store_;
  GroupLayout layout_;
  std::vector<Call> calls_;
  std::vector<Type> result_types_;
  std::vector<size_t> wide_calls_;
  bool collects_ = false;
  mutable std::vector<std::string> saved_empty_;
  std::vector<std::unique_ptr<DistinctValues>> distinct_tables_;
  std::vector<Step> call_steps_;
};

}  // namespace millrace
