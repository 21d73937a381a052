#pragma once

#include <string>

#include "planner/physical/physical_plan.h"

// Plans as text, with their secrets masked.
namespace millrace::planner {

// The job as it runs, stage by stage. Requires that the plan has its exchanges.
std::string ExplainStages(const PhysicalPlan& plan);

enum class PlanLevel : uint8_t { kLogical, kPhysical };

// The nodes one after another, for a plan that passes have yet to work on. A logical plan has no parallelism or state.
std::string ExplainNodes(const PhysicalPlan& plan, PlanLevel level);

}  // namespace millrace::planner
