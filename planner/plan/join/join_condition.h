#pragma once

#include "planner/plan/node.h"

// Conditions over the columns of a left input, `left_width` of them, and then those of a right input.
namespace millrace::planner {

enum class Side : uint8_t { kNeither = 0, kLeft = 1, kRight = 2, kBoth = 3 };

Side SideRead(const Expr& expr, size_t left_width);

// Whether the condition cannot be TRUE where the columns of one side are all NULL.
bool RejectsNulls(const Expr& condition, Side side, size_t left_width);

// An equality of a value from each side, both of one type. Each reads its own input's columns.
struct JoinEquality {
  ExprPtr left;
  ExprPtr right;
  bool null_matches_null = false;
};
std::optional<JoinEquality> AsJoinEquality(const ExprPtr& condition, size_t left_width);

// A condition as pairs of equal columns, and the rest.
struct JoinKeys {
  ColumnList left;
  ColumnList right;
  std::vector<bool> null_matches_null;
  ExprList residual;
};
JoinKeys SplitJoinCondition(const ExprList& conditions, size_t left_width);

}  // namespace millrace::planner
