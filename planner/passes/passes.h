#pragma once

#include <map>

#include "core/settings/settings.h"
#include "functions/evaluator.h"
#include "planner/plan/node.h"

// The way from a bound plan to a job graph. Each pass gives a plan with the same results.
namespace millrace::planner {

// Runs the passes below, in their order.
Plan Optimize(Plan plan, const EvalContext& context, const Settings& settings);

// Folds constants, pushes filters toward the sources, and merges neighbouring filters and projections.
Plan Simplify(const Plan& plan, const EvalContext& context);
// Lets each node choose a better form.
Plan Specialize(const Plan& plan);
// Makes equal subplans one.
Plan ShareSubplans(const Plan& plan);
// A value such as NOW() differs when it is computed again for a retraction. Where that would corrupt an operator's
// state, stores the rows by their key for `ttl_millis`. Throws if they have none.
Plan StoreVaryingValues(const Plan& plan, int64_t ttl_millis);
// Drops the columns, ROW fields and watermarks that nothing reads.
Plan PruneColumns(const Plan& plan);
// A temporal join reads the history of its right side, of which mini-batch would leave each bundle's last row.
Plan KeepEveryVersion(const Plan& plan);
// Gives each scan the filters and the limit by which its source can read less. Follows the last ShareSubplans.
Plan PushIntoScans(const Plan& plan);
// Applies change events by their table's primary key, and makes their retractions equal the rows that they take back.
// No pass may follow it.
Plan HandleChangeEvents(const Plan& plan, const Settings& settings);

// What is read of each node on the way to an operator that matches retractions with its rows.
std::map<const Node*, Demand> FindMatchedColumns(const Plan& plan);

// Decides where -U is needed, and adds every node's operators to the graph.
void Lower(const Plan& plan, GraphBuilder& graph);

}  // namespace millrace::planner
