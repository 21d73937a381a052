#pragma once

#include <vector>

#include "functions/expr.h"
#include "planner/plan/properties.h"

namespace millrace::planner {

// How much of a value is read: nothing, all of it, or of a ROW some fields and whether it is NULL.
struct Usage {
  bool used = false;
  bool whole = false;
  std::vector<Usage> fields;  // May stop short.

  static Usage Whole() { return {.used = true, .whole = true}; }
  void Add(const Usage& other);
  // The type without the fields that are not read.
  Type Narrow(const Type& type) const;
};

// What consumers need of a node's output.
struct Demand {
  std::vector<Usage> columns;
  bool watermarks = false;

  static Demand Everything(size_t width) { return {std::vector(width, Usage::Whole()), true}; }
  void Add(const Demand& other);
  void AddColumns(const ColumnList& whole_columns);
  // Adds what it takes to compute `usage` of an expression, which may be absent.
  void AddExpr(const ExprPtr& expr, const Usage& usage = Usage::Whole());

  ColumnList UsedColumns() const;
  // Where each column lands if only the used ones are kept.
  ColumnList Positions() const;
};

}  // namespace millrace::planner
