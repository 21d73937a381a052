#pragma once

#include <absl/functional/function_ref.h>

#include "connectors/formats/columnar/library.h"
#include "functions/evaluator.h"

namespace millrace::connectors::columnar {

// Rules out a row group by its statistics. It rewrites a scan's filters into one condition on the ranges of columns:
//   x < 5           min(x) < 5
//   x = 5           min(x) <= 5 AND max(x) >= 5
//   x IS NULL       x may have NULLs
//   anything else   NULL, as is a bound that is not known
// A group is skipped only if that condition is FALSE.
class RangeFilter {
 public:
  // The filters are over these columns.
  RangeFilter(std::span<const ExprPtr> filters, std::vector<Field> columns, const TimeZone& zone);
  RangeFilter(const RangeFilter&) = delete;

  bool MayHoldRows(absl::FunctionRef<ColumnRange(const Field&)> range_of);

 private:
  // The condition reads a row that has these for each of the ranged columns.
  enum Statistic : uint8_t { kLeast, kGreatest, kMayHaveNulls, kMayHaveValues, kStatistics };

  ExprPtr Rewrite(const ExprPtr& filter);
  ExprPtr RewriteComparison(std::string_view relation, const ExprPtr& value, const ExprPtr& constant);
  // Null unless the value grows with one column.
  ExprPtr BoundOf(const ExprPtr& value, Statistic bound);
  ExprPtr Refer(uint32_t column, Statistic statistic);

  const std::vector<Field> columns_;
  const EvalContext context_;
  std::vector<uint32_t> ranged_columns_;
  std::optional<Evaluator> condition_;
};

}  // namespace millrace::connectors::columnar
