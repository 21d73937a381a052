// Two-phase aggregation. A local phase folds each subtask's rows into one partial result for each key before the
// exchange, and the aggregate merges those. A thousand bids on one item then cross the exchange as one row.

#include <algorithm>
#include <numeric>

#include "core/settings/query_settings.h"
#include "planner/passes/passes.h"
#include "proto/operators/aggregate.pb.h"
#include "proto/operators/window.pb.h"

namespace millrace::planner {
namespace {

using GroupSpec = pb::GroupAggregateSpec;

bool HasDistinctCall(const auto& spec) { return std::ranges::any_of(spec.calls(), &pb::AggregateCall::distinct); }

// Puts a local phase before the aggregate, which is then hashed by the first `key_count` columns of that phase.
void AddLocalPhase(GroupSpec spec, size_t key_count, OperatorDraft& aggregate, PhysicalPlan& plan) {
  const OperatorId from = aggregate.inputs[0].from;
  spec.set_phase(GroupSpec::LOCAL);
  OperatorDraft local{.kind = "LocalAggregate", .detail = aggregate.detail, .parallelism = plan[from].parallelism};
  local.inputs = {{from}};
  for (const uint32_t key : spec.keys()) local.columns.push_back(plan[from].columns[key]);
  local.columns.push_back({"$rows", Type::BigInt().NotNull()});
  for (const pb::AggregateCall& call : spec.calls()) local.columns.push_back({call.identity(), Type::Bytes()});
  local.SetSpec(spec);
  aggregate.inputs = {{.from = plan.Add(std::move(local)), .keys = FirstColumns(key_count)}};
}

void SplitGroupAggregate(GroupSpec spec, OperatorDraft& aggregate, PhysicalPlan& plan) {
  if (spec.emit() == GroupSpec::EACH_ROW || HasDistinctCall(spec)) return;
  // A retraction from a group that has expired must be ignored, and within a partial result it could not be.
  if (spec.input_retracts() && spec.ttl_millis() > 0) return;
  AddLocalPhase(spec, spec.keys_size(), aggregate, plan);
  spec.set_phase(GroupSpec::GLOBAL);
  std::iota(spec.mutable_keys()->begin(), spec.mutable_keys()->end(), 0);
  aggregate.SetSpec(spec);
}

// The local phase groups by the bounds of the window too.
void SplitWindowAggregate(pb::WindowAggregateSpec spec, OperatorDraft& aggregate, PhysicalPlan& plan) {
  if (spec.window().kind() == pb::Window::SESSION || spec.calls().empty() || HasDistinctCall(spec)) return;
  const uint32_t key_count = spec.keys_size();
  GroupSpec local;
  *local.mutable_keys() = spec.keys();
  local.add_keys(spec.end());
  if (spec.has_start()) local.add_keys(spec.start());
  *local.mutable_calls() = spec.calls();
  local.set_input_retracts(spec.input_retracts());
  AddLocalPhase(local, key_count, aggregate, plan);

  std::iota(spec.mutable_keys()->begin(), spec.mutable_keys()->end(), 0);
  *spec.mutable_partition_keys() = spec.keys();
  spec.set_end(key_count);
  if (spec.has_start()) spec.set_start(key_count + 1);
  spec.set_partials(local.keys_size());
  aggregate.SetSpec(spec);
}

}  // namespace

PhysicalPlan InsertLocalAggregates(const PhysicalPlan& plan, const PassContext& context) {
  if (context.settings.Get(setting::kAggPhaseStrategy) == "ONE_PHASE") return plan;
  return Transform(plan, [](OperatorDraft& draft, PhysicalPlan& result) {
    if (!draft.merges_partials || result.IsInPlace(draft.inputs[0], draft.parallelism)) return;
    if (const auto* group = draft.SpecAs<GroupSpec>()) {
      SplitGroupAggregate(*group, draft, result);
    } else if (const auto* window = draft.SpecAs<pb::WindowAggregateSpec>()) {
      SplitWindowAggregate(*window, draft, result);
    }
  });
}

}  // namespace millrace::planner
