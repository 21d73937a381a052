#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/data/change_batch.h"
#include "core/time/clock.h"
#include "core/time/time_zone.h"
#include "functions/expr.h"

namespace millrace {

// What functions may know besides their arguments.
struct EvalContext {
  TimeZone zone;
  Watermark watermark = kNoWatermark;
  // For FoldConstants in batch mode, where CURRENT_TIMESTAMP and its kin are the time at which the query started.
  std::optional<WallTime> query_start;
};

// Computes expressions a column at a time. Used by one thread. A part that several of the expressions share is
// computed once, and a branch of CASE, AND, OR or COALESCE cannot fail on a row that does not reach it.
class Evaluator {
 public:
  // The context must outlive the evaluator, and may change between batches.
  Evaluator(std::span<const ExprPtr> exprs, const EvalContext& context);
  Evaluator(Evaluator&&) noexcept;
  ~Evaluator();

  // One column of batch.rows rows for each expression. Throws kData, as for a division by zero.
  std::vector<ColumnPtr> Evaluate(const ChangeBatch& batch);

 private:
  class Program;
  std::unique_ptr<Program> program_;
};

// The rows in which a BOOLEAN column is TRUE.
std::vector<uint32_t> TrueRows(const Column& condition);

// Replaces each deterministic part that reads no column by its value. A part that fails is left to fail at run time.
ExprPtr FoldConstants(const ExprPtr& expr, const EvalContext& context);

}  // namespace millrace
