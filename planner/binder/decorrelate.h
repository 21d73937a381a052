#pragma once

#include "planner/binder/binder.h"

// Decorrelation. A correlated subquery is computed once, for all outer rows, and is joined with them. Its conditions on
// outer values move up and become that join's. An aggregate on the way gains their columns as keys, so
//   SELECT (SELECT MAX(price) FROM bids WHERE bids.item = items.id) FROM items
// becomes
//   items LEFT JOIN (SELECT item, MAX(price) FROM bids GROUP BY item) ON item = id
// Only an equality can pass an aggregate. For `bids.price < items.reserve`, `bids` is first joined with the domain,
// which is SELECT DISTINCT reserve FROM items, and the equality of the two `reserve` columns moves up instead. The
// domain also supplies the groups that have no rows, whose COUNT is 0.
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
