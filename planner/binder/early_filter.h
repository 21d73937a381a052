#pragma once

#include "functions/evaluator.h"
#include "planner/plan/node.h"

namespace millrace::planner {

// Filters a node. Most conditions wait for the passes to move them, but two kinds change what later clauses may rely
// on, and go to their place at once: those that make a join one in time, which keeps time attributes, and those that
// limit a rank, which gives a key.
NodePtr FilterAtOnce(const NodePtr& node, ExprList conditions, const EvalContext& context);

}  // namespace millrace::planner
