#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "savepoints/flink/flink_plan.h"
#include "savepoints/tables/state_table.h"

// From the values of Flink's state to rows of our tables.
namespace millrace::savepoints {

// Why one of our operators cannot take the state of one of Flink's.
struct NoMatch {
  std::string reason;
};

// Throws kData if the value is not of the column's type.
void AppendFlinkValue(const Json& value, Column& out);

// Gathers rows, and passes them on in batches. A batch has the rows of one time of writing, to which the store's clock
// is set meanwhile, so that they expire when they would have in Flink.
class FlinkRows {
 public:
  using Take = std::function<void(const ChangeBatch&)>;

  FlinkRows(std::span<const Type> types, OpenState& state, Take take);

  // The rows are those of that table, and go to the writer.
  FlinkRows(const OperatorTables& tables, size_t table, OpenState& state, StateWriter& writer);

  void Add(const Json& values, std::optional<WallTime> written);

  // Must follow the last Add.
  void Finish();

 private:
  std::vector<Column> columns_;
  OpenState& state_;
  const Take take_;
  size_t rows_ = 0;
  std::optional<WallTime> written_;
};

// How one of our rows is made of one of Flink's. A column that Flink has not stored is computed from those that it has.
class RowTranslation {
 public:
  // The values that are given to Add after those of Flink's row, and follow ours.
  using More = std::vector<Type>;

  // Throws NoMatch for a column that cannot be had, unless told to leave such columns NULL.
  enum class Missing : uint8_t { kRefused, kNull };
  RowTranslation(const Stream& ours, const Stream& theirs, Missing missing = Missing::kRefused);

  // Also leaves out the rows that have not passed our filters, which Flink may apply later in its plan.
  void ApplyFilters(const Stream& ours);

  // Calls `produce` with a function that takes each of Flink's rows, and gives ours to `take`.
  using Add = absl::FunctionRef<void(const Json& row, const Json& more, std::optional<WallTime> written)>;
  void Run(OpenState& state, const More& more, const FlinkRows::Take& take, absl::FunctionRef<void(Add)> produce) const;

 private:
  ExprPtr Translate(const TermPtr& term, std::string_view name);
  ExprPtr Compute(const TermPtr& term);
  ExprPtr Read(size_t their_column, const Type& type);

  Stream theirs_;
  std::vector<size_t> read_columns_;  // Of Flink's row. The expressions are over these.
  std::vector<Type> read_types_;
  std::vector<ExprPtr> columns_;
  std::vector<ExprPtr> filters_;
};

}  // namespace millrace::savepoints
