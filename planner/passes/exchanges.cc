#include "planner/passes/passes.h"

namespace millrace::planner {
namespace {

// The columns to hash by. Nothing if any subtask may take any row.
std::optional<ColumnList> ChooseHashKeys(const Edge& edge, const OperatorDraft& producer, uint32_t parallelism) {
  if (parallelism == 1) return std::nullopt;
  if (edge.keys) return edge.keys;
  if (producer.properties.AppendOnly()) return std::nullopt;
  // A row's retraction must follow the row, so changes are never dealt in turn.
  const ColumnList all = FirstColumns(producer.columns.size());
  const Key* key = producer.properties.UpsertKeyWithin(all);
  return key != nullptr ? key->columns : all;
}

OperatorDraft MakeExchange(const Edge& edge, const OperatorDraft& producer, uint32_t parallelism) {
  const std::optional<ColumnList> keys = ChooseHashKeys(edge, producer, parallelism);
  return {.kind = "Exchange",
          .detail = keys ? "hashed by (" + ListNames(producer.columns, *keys) + ")" : "redistributed",
          .columns = producer.columns,
          .properties = producer.properties,
          .update_before = producer.update_before,
          .parallelism = parallelism,
          .inputs = {{edge.from}},
          .hashed_by = keys};
}

}  // namespace

PhysicalPlan InsertExchanges(const PhysicalPlan& plan, const PassContext&) {
  return Transform(plan, [](OperatorDraft& draft, PhysicalPlan& result) {
    for (Edge& edge : draft.inputs) {
      if (result.IsInPlace(edge, draft.parallelism)) continue;
      edge.from = result.Add(MakeExchange(edge, result[edge.from], draft.parallelism));
    }
  });
}

}  // namespace millrace::planner
