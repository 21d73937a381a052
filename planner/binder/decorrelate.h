#pragma once

#include "planner/binder/binder.h"

// A correlated subquery is computed once, for all outer rows. Its conditions on outer values move up, to the join with
// the outer query. Where one cannot, the subquery is instead joined with the distinct outer values.
namespace millrace::planner {

// Gives the relation a column for each outer value in `values`, and replaces the markers by those.
void ImportOuterValues(Relation& relation, ExprList& values, const Environment& env);

bool IsCorrelatedByEquality(const Relation& relation);
// Leaves only conditions in the correlation that equate a column with outer values. Such conditions can move above an
// aggregate that has their columns among its keys. Existing columns keep their positions.
void CorrelateByEquality(Relation& relation, const Environment& env);

// Adds a row of NULLs for each outer row that none matches. Existing columns keep their positions.
void PadForEachOuterRow(Relation& relation, const Environment& env);

// The correlation as conditions of a join with the outer query, which has `left_width` columns.
ExprList JoinConditionsOf(const Relation& subquery, std::span<const ExprPtr> outer_values, size_t left_width);

}  // namespace millrace::planner
