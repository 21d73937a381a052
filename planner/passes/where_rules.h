#pragma once

#include "functions/evaluator.h"
#include "planner/plan/node.h"

// What the passes "join-conditions" and "rank-limits" do with one WHERE clause. Each function gives a node with the
// columns of `input`, and with only those of its rows that meet the conditions.
namespace millrace::planner {

// Moves the deterministic conditions into the tree of joins at `input`, as far down as each goes.
NodePtr FilterJoins(const NodePtr& input, ExprList conditions);

// Whether the condition reads only the last function of an OVER, with nothing but projections in between.
bool ReadsOnlyRank(const Node& input, const Expr& condition);
// Moves such conditions to their OVER, which becomes a Top-N if they limit a rank.
NodePtr FilterRanks(const NodePtr& input, ExprList conditions, const EvalContext& context);

}  // namespace millrace::planner
