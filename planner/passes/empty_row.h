#pragma once

#include "functions/evaluator.h"
#include "planner/physical/physical_plan.h"

namespace millrace::planner {

// Whether the row that an aggregate without GROUP BY, or an empty grouping set, gives for no input would fail an
// operator that it reaches: as a divisor of 0, or as NULL in a sink's NOT NULL column. Requires a plan without local
// aggregates and exchanges.
bool EmptyRowWouldFail(const PhysicalPlan& plan, OperatorId aggregate, const EvalContext& context);

}  // namespace millrace::planner
