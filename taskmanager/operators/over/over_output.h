#pragma once

#include <vector>

#include "proto/operators/ordered.pb.h"
#include "taskmanager/operators/aggregate/aggregate_calls.h"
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
  OverOutput(const pb::OverSpec& spec, const OperatorContext& context, AggregateCalls& calls);

  const std::vector<uint32_t>& argument_columns() const { return argument_columns_; }

  void AddStep(Entry& accumulators, Step step, std::string_view arguments, Output& out);
  // Before AddRow, once for each LAG and LEAD in order. With no such row, it takes the current row's arguments.
  void AddNeighbour(std::string_view arguments, bool exists);
  // Adds an output row, whose aggregates are the results after the last step.
  void AddRow(std::string_view row, const RowPlace& place, Output& out);
  void Emit(Output& out);

  ChangeBatch DecodeArguments(const EncodedRows& rows) const;

 private:
  Column Neighbours(const pb::OverSpec::Function& function, const Type& type, size_t which,
                    const ChangeBatch& all) const;

  const pb::OverSpec& spec_;
  const OperatorContext& context_;
  AggregateCalls& calls_;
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
};

}  // namespace millrace
