#include "planner/physical/split_distinct.h"

#include "planner/plan/graph_builder.h"
#include "proto/convert.h"
#include "proto/operators/aggregate.pb.h"

namespace millrace::planner {
namespace {

OperatorId Mark(GraphBuilder& graph, OperatorId from, const ColumnList& args, pb::GroupAggregateSpec& aggregate) {
  ColumnList keys = FromProto(aggregate.keys());
  keys.insert(keys.end(), args.begin(), args.end());
  const std::string names = ListNames(graph[from].columns, keys);
  OperatorDraft draft{.kind = "MarkDistinct",
                      .detail = "(" + names + ")",
                      .version_1_name = names,
                      .state = "the values of each group" + DescribeTtl(aggregate.ttl_millis()),
                      .columns = graph[from].columns,
                      .parallelism = graph.default_parallelism(),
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
  return graph.Add(std::move(draft), spec);
}

}  // namespace

OperatorId MarkDistinctValues(GraphBuilder& graph, OperatorId from, pb::GroupAggregateSpec& spec) {
  for (const pb::AggregateCall& call : spec.calls()) {
    if (call.distinct()) from = Mark(graph, from, FromProto(call.args()), spec);
  }
  return from;
}

}  // namespace millrace::planner
