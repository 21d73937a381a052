#pragma once

#include <vector>

#include "proto/operators/ordered.pb.h"
#include "state/tables/entry_table.h"
#include "taskmanager/operators/aggregate/piece_bounds.h"
#include "taskmanager/operators/operator.h"

namespace millrace {

// Where a row stands in its partition.
struct RowPlace {
  uint64_t index = 0;
  uint64_t rank = 0;
  uint64_t dense_rank = 0;
  // These two are known only for the functions that wait for the partition's end.
  uint64_t past_peers = 0;
  uint64_t partition_rows = 0;
};

// Collects the steps of frames and the rows to emit one by one, and then computes the results as columns. A row's
// arguments are its `argument_columns` in the value encoding.
class OverOutput {
 public:
  // AddStep and AddRow may evict from any table but these two.
  OverOutput(const pb::OverSpec& spec, const OperatorContext& context, AggregateCalls& calls, const EntryTable& frames,
             EntryTable& accumulators);

  const std::vector<uint32_t>& argument_columns() const { return argument_columns_; }

  void AddStep(Entry& accumulators, Step step, std::string_view arguments, Output& out);
  bool has_steps() const { return !steps_.empty(); }
  // Before AddRow, for the row at a position of a partition of so many rows: takes the rows that LAG and LEAD read.
  void AddNeighbours(uint64_t position, uint64_t rows, absl::FunctionRef<std::string_view(uint64_t)> arguments_at);
  // Adds an output row, whose aggregates are the results after the last step.
  void AddRow(std::string_view row, const RowPlace& place, Output& out);
  void Emit(Output& out);

 private:
  ChangeBatch DecodeArguments(const EncodedRows& rows) const;
  std::optional<int64_t> OffsetOf(const pb::OverSpec::Function& function, std::string_view arguments) const;
  void EmitIfFull(Output& out);
  Column Neighbours(const pb::OverSpec::Function& function, const Type& type, size_t which,
                    const ChangeBatch& all) const;

  const pb::OverSpec& spec_;
  const OperatorContext& context_;
  AggregateCalls& calls_;
  const EntryTable& frames_;
  EntryTable& accumulators_;
  std::vector<uint32_t> argument_columns_;
  std::vector<Type> argument_types_;

  std::vector<Entry*> groups_;
  std::vector<Step> steps_;
  EncodedRows step_arguments_;
  EncodedRows neighbours_;
  std::vector<bool> neighbour_exists_;
  EncodedRows rows_;
  std::vector<RowPlace> places_;
  std::vector<uint32_t> last_steps_;
  PieceBounds result_bounds_;
  size_t bytes_ = 0;  // Of the arguments and the rows that have been collected.
};

}  // namespace millrace
