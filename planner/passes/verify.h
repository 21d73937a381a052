#pragma once

#include "planner/physical/physical_plan.h"
#include "planner/plan/node.h"

// Checks of what every pass must keep true. Each throws an internal Error that says what is wrong.
namespace millrace::planner {

// Column references and their types, keys and kinds of change. `before` is the plan that the pass was given, whose
// results must have the same types.
void Verify(const Plan& plan, const Plan& before);

// The order of operators, the columns that rows are hashed by, and that no exchange reorders the changes of a row.
void Verify(const PhysicalPlan& plan);

}  // namespace millrace::planner
