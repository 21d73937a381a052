#include "planner/passes/optimizer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <atomic>

#include "core/check.h"
#include "planner/diagnostics.h"
#include "planner/passes/verify.h"
#include "planner/physical/explain.h"

namespace millrace::planner {
namespace {

constexpr std::string_view kBind = "bind";
constexpr std::string_view kChooseOperators = "choose-operators";

std::atomic<bool> verifies_plans = kDebugChecks;

template <typename... Plans>
void VerifyAfter(std::string_view step, const Plans&... plans) try {
  if (verifies_plans) Verify(plans...);
} catch (const Error& error) {
  throw error.Within(fmt::format("after the pass '{}'", step));
}

// Runs the steps up to and including `last`, or all if it is none of the logical ones.
Plan RunLogicalSteps(Plan plan, const PassContext& context, std::string_view last) {
  VerifyAfter(kBind, plan, plan);
  if (last == kBind) return plan;
  for (const Pass<Plan>& pass : LogicalPasses()) {
    const Plan before = std::exchange(plan, pass.run(plan, context));
    VerifyAfter(pass.name, plan, before);
    if (pass.name == last) break;
  }
  return plan;
}

// The same for the physical steps.
PhysicalPlan RunPhysicalSteps(const Plan& optimized, const PassContext& context, uint32_t default_parallelism,
                              std::string_view last) {
  PhysicalPlan plan = ChooseOperators(optimized, context.settings, default_parallelism);
  VerifyAfter(kChooseOperators, plan);
  if (last == kChooseOperators) return plan;
  for (const Pass<PhysicalPlan>& pass : PhysicalPasses()) {
    plan = pass.run(plan, context);
    VerifyAfter(pass.name, plan);
    if (pass.name == last) break;
  }
  return plan;
}

PlanLevel LevelAfter(std::string_view step, SourceSpan where) {
  std::vector<std::string_view> names{kBind};
  for (const Pass<Plan>& pass : LogicalPasses()) names.push_back(pass.name);
  if (std::ranges::count(names, step) > 0) return PlanLevel::kLogical;
  names.push_back(kChooseOperators);
  for (const Pass<PhysicalPlan>& pass : PhysicalPasses()) names.push_back(pass.name);
  if (std::ranges::count(names, step) > 0) return PlanLevel::kPhysical;
  Reject(where, fmt::format("unknown pass '{}'", Sample(step)),
         fmt::format("the passes are {}", fmt::join(names, ", ")));
}

}  // namespace

Plan Optimize(Plan bound, const PassContext& context) { return RunLogicalSteps(std::move(bound), context, {}); }

PhysicalPlan MakePhysical(const Plan& optimized, const PassContext& context, uint32_t default_parallelism) {
  return RunPhysicalSteps(optimized, context, default_parallelism, {});
}

std::string ExplainAfter(std::string_view step, SourceSpan where, Plan bound, const PassContext& context,
                         uint32_t default_parallelism) {
  const PlanLevel level = LevelAfter(step, where);
  const Plan logical = RunLogicalSteps(std::move(bound), context, step);
  // A logical node is shown by the name and the details of the operator that it would choose.
  const std::string_view last = level == PlanLevel::kLogical ? kChooseOperators : step;
  return ExplainNodes(RunPhysicalSteps(logical, context, default_parallelism, last), level);
}

void VerifyEveryPlan() { verifies_plans = true; }

}  // namespace millrace::planner
