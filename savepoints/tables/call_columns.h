#pragma once

#include <string>
#include <vector>

#include "core/data/change_batch.h"
#include "functions/aggregate.h"
#include "proto/operators/aggregate.pb.h"

namespace millrace::savepoints {

// The columns that stand for one aggregate call's accumulator: its result, and any parts that the result does not
// tell. AVG(x) AS mean has the columns mean, mean_sum and mean_count.
class CallColumns {
 public:
  enum class Form : uint8_t {
    kCount,
    kSum,           // Over input that only inserts.
    kCountedSum,    // The result and the count of values, which says when it becomes NULL again.
    kAverage,       // The result, the sum and the count.
    kOneValue,      // The result is the one value that the accumulator holds.
    kValues,        // The accumulator follows from all the values, which have a table of their own.
    kUserFunction,  // The accumulator's bytes, since the function is not at hand.
  };

  CallColumns(const pb::AggregateCall& call, bool input_retracts, const std::string& name);

  const pb::AggregateCall& call() const { return call_; }
  Form form() const { return form_; }
  const std::vector<Field>& fields() const { return fields_; }

  // Whether the columns tell the whole accumulator.
  bool IsSummary() const { return form_ < Form::kValues; }

  // Takes a BYTES column of saved accumulators, and gives the columns after the result.
  std::vector<ColumnPtr> PartsOf(const Column& saved) const;

  // The way back, for a summary. Throws kData for columns that no accumulator would give.
  ColumnPtr Saved(std::span<const ColumnPtr> columns, size_t rows) const;

  // Accumulators of no rows.
  ColumnPtr SavedEmpty(size_t rows) const;

 private:
  void SaveTotal(const Column& totals, const Column* counts, size_t row, Buffer& out) const;
  ColumnPtr SavedValues(const ColumnPtr& values) const;

  pb::AggregateCall call_;
  Form form_;
  std::vector<Field> fields_;
};

inline bool IsUserFunction(const pb::AggregateCall& call) { return DisplayName(call.function()) != call.function(); }

// Stands in for a user's function. It keeps an accumulator's bytes as they are, and gives them as its result.
std::unique_ptr<AggregateFunction> MakeOpaqueFunction();

}  // namespace millrace::savepoints
