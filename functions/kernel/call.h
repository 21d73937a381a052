#pragma once

#include <any>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/data/column.h"
#include "functions/evaluator.h"
#include "functions/kernel/row_set.h"

namespace millrace::functions {

// An argument's values for a batch. A column of one row is a constant, and stands for every row.
struct Operand {
  ColumnPtr column;
  const Type* type = nullptr;

  // `row & row_mask()` is where a row's value lies.
  size_t row_mask() const { return column->size() == 1 ? 0 : ~size_t{0}; }
};

// One call in an expression, applied to one batch.
struct Call {
  std::span<const Operand> args;
  size_t rows;
  // The rows whose results will be read. In the others the arguments are arbitrary, and the call must not fail.
  const RowSet& wanted;
  const Type& type;
  const EvalContext& context;
  std::vector<std::shared_ptr<void>>& state;
  // Lasts from batch to batch, and is the same for all calls that have this first argument. Null without arguments.
  std::any* shared_state = nullptr;

  // An object that lasts from batch to batch. Slot n + 1 belongs to argument n.
  template <typename T>
  T& State(size_t slot = 0) const {
    if (!state[slot]) state[slot] = std::shared_ptr<void>(new T(), +[](void* p) { delete static_cast<T*>(p); });
    return *static_cast<T*>(state[slot].get());
  }
};

// Returns a column of call.rows rows, or a constant. There is at least one row.
using Kernel = ColumnPtr (*)(const Call& call);

// For a value that a function cannot take.
[[noreturn]] void ThrowBadValue(std::string message, std::string hint = {});
// Throws if a string of this many bytes would not fit a column, before anything is allocated for it.
void CheckResultSize(uint64_t bytes, std::string_view function);

ColumnPtr ConstantNull(const Type& type);
// The column with `rows` rows, if it is a constant.
ColumnPtr Expand(const ColumnPtr& column, size_t rows);
// Makes each row of a fixed-width column NULL where an argument is.
void AddArgumentNulls(const Call& call, Column& out);

}  // namespace millrace::functions
