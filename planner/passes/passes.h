#pragma once

#include <map>
#include <span>
#include <string_view>

#include "core/settings/settings.h"
#include "functions/evaluator.h"
#include "planner/physical/physical_plan.h"
#include "planner/plan/node.h"

// The way from a bound plan to a physical one. Each pass gives a plan with the same results. passes.cc has their order.
namespace millrace::planner {

struct PassContext {
  const Settings& settings;
  const EvalContext& eval;
  // False for the plan that takes over the state of a job which has stored a cross product.
  bool removes_cross_products = true;
  // False for the plan that takes over the state of a job which has a Top-N below an operator that relies on inserts.
  // That Top-N stops the job at its first retraction.
  bool protects_inserts = true;
};

template <typename PlanType>
struct Pass {
  std::string_view name;
  PlanType (*run)(const PlanType& plan, const PassContext& context);
};

std::span<const Pass<Plan>> LogicalPasses();
std::span<const Pass<PhysicalPlan>> PhysicalPasses();

// Takes the outer values of a correlated subquery from the tables that have them, not from their cross product.
Plan NarrowSubqueryDomains(const Plan& plan, const PassContext& context);
// Makes the WHERE of a SELECT the conditions of the joins in its FROM.
Plan PlaceJoinConditions(const Plan& plan, const PassContext& context);
// Turns a rank with a WHERE that limits it into a Top-N.
Plan PlaceRankLimits(const Plan& plan, const PassContext& context);
// Folds constants, pushes filters toward the sources, and merges neighbouring filters and projections.
Plan Simplify(const Plan& plan, const PassContext& context);
// Takes out of an OR what all its branches have, if that gives a join its key.
Plan FactorDisjunctions(const Plan& plan, const PassContext& context);
// Changes the order of inner joins, if that avoids a cross product.
Plan ReorderJoins(const Plan& plan, const PassContext& context);
// Makes a Top-N of a rank to which Simplify has brought a limit, and a deduplication of a Top-N by time.
Plan FindTopN(const Plan& plan, const PassContext& context);
// Computes the keys of joins before them, and aggregates overlapping windows by slices.
Plan Specialize(const Plan& plan, const PassContext& context);
// Makes equal subplans one.
Plan ShareSubplans(const Plan& plan, const PassContext& context);
// A non-deterministic value, such as NOW(), differs when it is computed again for a retraction. Where that would
// corrupt an operator's state, stores the rows by their upsert key. Throws if they have none.
Plan StoreNondeterministicValues(const Plan& plan, const PassContext& context);
// Drops the columns, ROW fields and watermarks that nothing reads.
Plan PruneColumns(const Plan& plan, const PassContext& context);
// A temporal join reads the history of its right side, of which mini-batch would leave each bundle's last row.
Plan KeepEveryVersion(const Plan& plan, const PassContext& context);
// Gives each scan the filters and the limit by which its source can read less. Follows the last ShareSubplans.
Plan PushIntoScans(const Plan& plan, const PassContext& context);
// Applies change events by their table's primary key, and makes their retractions equal the rows that they take back.
// No later pass may move a filter or drop a column.
Plan HandleChangeEvents(const Plan& plan, const PassContext& context);
// Throws if a node cannot take the kinds of change that its input emits.
Plan CheckChangelogs(const Plan& plan, const PassContext& context);
// Replaces session windows that no aggregate has taken over by nodes that compute them.
Plan ExpandSessionWindows(const Plan& plan, const PassContext& context);
// Puts before each sink the check of NOT NULL columns, and the materializer that orders changes by the table's key.
Plan PrepareSinkInputs(const Plan& plan, const PassContext& context);

// The step from logical to physical. Decides where -U is needed, and has each node choose its operator.
PhysicalPlan ChooseOperators(const Plan& plan, const Settings& settings, uint32_t default_parallelism);

// Spreads the values of DISTINCT calls over all subtasks, if the setting asks for it.
PhysicalPlan SplitDistinctAggregates(const PhysicalPlan& plan, const PassContext& context);
// Aggregates in part before an exchange.
PhysicalPlan InsertLocalAggregates(const PhysicalPlan& plan, const PassContext& context);
// Has an aggregate without GROUP BY, or an empty grouping set, emit the result of no rows, where other rows depend on
// that.
PhysicalPlan KeepEmptyGroups(const PhysicalPlan& plan, const PassContext& context);
// Adds an exchange wherever rows are not in the subtask in which their consumer needs them.
PhysicalPlan InsertExchanges(const PhysicalPlan& plan, const PassContext& context);

// What is read of each node on the way to an operator that matches retractions with its rows.
std::map<const Node*, Demand> FindMatchedColumns(const Plan& plan);

}  // namespace millrace::planner
