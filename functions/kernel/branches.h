#pragma once

#include <span>

#include "functions/kernel/row_set.h"

namespace millrace::functions {

struct Branch {
  RowSet rows;
  ColumnPtr values;  // For the whole batch, or a constant.
};

// A column that takes each row from the branch that holds it. A row that none holds gets an arbitrary value.
// Requires at least one branch, and no row in two.
ColumnPtr MergeBranches(std::span<const Branch> branches, const Type& type);

}  // namespace millrace::functions
