#pragma once

#include <string>
#include <string_view>

#include "planner/passes/passes.h"

// Runs the passes in their order.
namespace millrace::planner {

Plan Optimize(Plan bound, const PassContext& context);

// Takes what Optimize gave. A job is planned for its own parallelism and for kAnyParallelism.
PhysicalPlan MakePhysical(const Plan& optimized, const PassContext& context, uint32_t default_parallelism);

// The plan as text, as it is after the step with that name: "bind", "choose-operators" or a pass. Throws if there is
// no such step.
std::string ExplainAfter(std::string_view step, SourceSpan where, Plan bound, const PassContext& context,
                         uint32_t default_parallelism);

// Has every later plan of this process verified after each pass, as it always is in a build with the debug checks.
void VerifyEveryPlan();

}  // namespace millrace::planner
