#pragma once

#include "functions/evaluator.h"
#include "planner/plan/node.h"

// The way from a bound plan to a job graph. Each pass gives a plan with the same results.
namespace millrace::planner {

// Runs the passes below, in their order.
Plan Optimize(Plan plan, const EvalContext& context);

// Folds constants, pushes filters toward the sources, and merges neighbouring filters and projections.
Plan Simplify(const Plan& plan, const EvalContext& context);
// Lets each node choose a better form.
Plan Specialize(const Plan& plan);
// Makes equal subplans one.
Plan ShareSubplans(const Plan& plan);
// Drops the columns, ROW fields and watermarks that nothing reads.
Plan PruneColumns(const Plan& plan);

// Decides where -U is needed, and adds every node's operators to the graph.
void Lower(const Plan& plan, GraphBuilder& graph);

}  // namespace millrace::planner
