#pragma once

#include <functional>

#include "functions/expr.h"
#include "planner/plan/properties.h"

namespace millrace::planner {

using ExprList = std::vector<ExprPtr>;

bool IsCall(const Expr& expr, std::string_view function);
// A literal, a column, or a field of one: what costs nothing to compute twice.
bool IsTrivial(const Expr& expr);
bool IsLiteral(const Expr& expr, bool value);

// The operands of nested ANDs, without any that is TRUE. An absent condition has none.
ExprList Conjuncts(const ExprPtr& condition);
// Absent if there are none.
ExprPtr Conjunction(ExprList conjuncts);

bool AnyPart(const Expr& expr, const std::function<bool(const Expr&)>& test);
// Each column that the expression reads, once for each mention.
ColumnList ColumnsRead(const Expr& expr);
size_t Depth(const Expr& expr);

// Replaces, from the top down, each part for which `replace` gives something. A ROW may be replaced by one that lacks
// fields which are not read.
ExprPtr Replace(const ExprPtr& expr, const std::function<ExprPtr(const ExprPtr&)>& replace);
ExprPtr Substitute(const ExprPtr& expr, const ExprList& column_values);
ExprPtr ShiftColumns(const ExprPtr& expr, int64_t distance);

// Texts that are equal only for equal arguments.
std::string Fingerprint(const ExprPtr& expr);
std::string Fingerprint(const ColumnList& columns);

std::string ToSql(const ExprPtr& expr, std::span<const PlanColumn> columns);

}  // namespace millrace::planner
