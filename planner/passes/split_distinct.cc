#include <algorithm>

#include "core/settings/query_settings.h"
#include "planner/passes/passes.h"
#include "proto/convert.h"
#include "proto/operators/aggregate.pb.h"

namespace millrace::planner {
namespace {

// Adds a MarkDistinct for one list of DISTINCT arguments. The aggregate's calls on those become ordinary ones that are
// filtered by their marks.
OperatorId Mark(PhysicalPlan& plan, OperatorId from, const ColumnList& args, pb::GroupAggregateSpec& aggregate) {
  ColumnList keys = FromProto(aggregate.keys());
  keys.insert(keys.end(), args.begin(), args.end());
  const std::string names = ListNames(plan[from].columns, keys);
  OperatorDraft draft{.kind = "MarkDistinct",
                      .detail = "(" + names + ")",
                      .version_1_name = names,
                      .state = "the values of each group" + DescribeTtl(aggregate.ttl_millis()),
                      .columns = plan[from].columns,
                      .parallelism = plan.default_parallelism,
                      .inputs = {{.from = from, .keys = keys}}};
  pb::MarkDistinctSpec spec;
  *spec.mutable_keys() = aggregate.keys();
  spec.set_ttl_millis(aggregate.ttl_millis());
  for (pb::AggregateCall& call : *aggregate.mutable_calls()) {
    if (!call.distinct() || FromProto(call.args()) != args) continue;
    *spec.add_calls() = call;
    call.set_distinct(false);
    call.set_filter(draft.columns.size());
    draft.columns.push_back({call.identity(), Type::Boolean().NotNull()});
    // A result is of no use without the values that it has counted, so it must not be matched by name when they move.
    call.set_identity("split " + call.identity());
  }
  draft.SetSpec(spec);
  return plan.Add(std::move(draft));
}

}  // namespace

PhysicalPlan SplitDistinctAggregates(const PhysicalPlan& plan, const PassContext& context) {
  if (!context.settings.Get(setting::kSplitDistinct)) return plan;
  return Transform(plan, [](OperatorDraft& draft, PhysicalPlan& result) {
    const auto* whole = draft.SpecAs<pb::GroupAggregateSpec>();
    // The marks of one value reach its group by different ways, so a retraction could overtake the row that it undoes.
    if (whole == nullptr || !draft.merges_partials || whole->input_retracts()) return;
    pb::GroupAggregateSpec spec = *whole;
    OperatorId& input = draft.inputs[0].from;
    for (const pb::AggregateCall& call : spec.calls()) {
      if (call.distinct()) input = Mark(result, input, FromProto(call.args()), spec);
    }
    draft.SetSpec(spec);
  });
}

}  // namespace millrace::planner
