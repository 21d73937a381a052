#pragma once

#include <memory>
#include <span>
#include <vector>

#include "functions/aggregate.h"
#include "functions/evaluator.h"
#include "proto/operators/ordered.pb.h"
#include "taskmanager/operators/match/range_accumulators.h"
#include "taskmanager/operators/ordered/row_log.h"

namespace millrace {

// Rows that follow one another, and which variable has taken each.
struct MatchRun {
  uint64_t FirstOf(size_t variable) const;
  uint64_t end() const { return FirstOf(counts.size()); }
  // The beginning and the end of the rows that a reference reads from.
  std::pair<uint64_t, uint64_t> RowsOf(const pb::MatchSpec::Reference& reference) const;

  uint64_t start = 0;
  int64_t start_time = 0;
  std::vector<uint64_t> counts;  // For each variable up to the last that has taken a row.
  bool is_complete = false;
};

// Computes a condition or the measures for many runs at once. The log's rows have a part for each input column.
class Formula {
 public:
  // The formulas of one operator have different ids.
  Formula(uint32_t id, const pb::MatchSpec::Formula& formula, std::span<const Type> input, const EvalContext& eval);

  // Returns the run's row in the next results. An aggregate goes on from what `known` holds, if that is given.
  uint32_t Add(const MatchRun& run, const RowLog& rows, RangeAccumulators* known = nullptr);
  ChangeBatch Evaluate();

 private:
  struct Reference {
    pb::MatchSpec::Reference spec;
    std::unique_ptr<AggregateFunction> aggregate;
  };

  void AppendAggregate(uint32_t reference, const RowLog& rows, uint64_t begin, uint64_t end, RangeAccumulators* known);
  void Accumulate(const Reference& reference, const RowLog& rows, uint64_t begin, uint64_t end,
                  std::byte* accumulator) const;

  uint32_t id_;
  std::span<const Type> input_;
  std::vector<Reference> references_;
  std::vector<Column> values_;
  uint32_t runs_ = 0;
  Evaluator exprs_;
};

}  // namespace millrace
