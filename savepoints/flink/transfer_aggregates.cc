#include <fmt/format.h>

#include "savepoints/flink/flink_aggregate.h"

namespace millrace::savepoints {
namespace {

const std::string kGroupsState = "accState";

void WriteGroups(const std::vector<CallColumns>& calls, const FlinkAggregate& aggregate, const FlinkOperator& saved,
                 const OperatorTables& tables, OpenState& state, StateWriter& writer) {
  for (size_t call = 0, table = 0; call < calls.size(); ++call) {
    if (calls[call].IsSummary()) continue;
    FlinkRows values(tables, ++table, state, writer);
    aggregate.ForEachValue(call, kGroupsState, [&](const FlinkEntry& group, const Json& arguments, int64_t copies) {
      Json row = aggregate.KeysOf(group);
      for (int arg = 0; arg < calls[call].call().arg_types_size(); ++arg) row.push_back(arguments.at(arg));
      row.push_back(copies);
      values.Add(row, group.written);
    });
    values.Finish();
  }

  FlinkRows groups(tables, 0, state, writer);
  saved.ForEach(kGroupsState, [&](const FlinkEntry& entry) {
    Json row = aggregate.KeysOf(entry);
    row.push_back(aggregate.RowCount(entry.value));
    for (size_t call = 0; call < calls.size(); ++call) aggregate.AddSummary(call, calls[call], entry.value, row);
    groups.Add(row, entry.written);
  });
  groups.Finish();
}

}  // namespace

Transfer TransferOf(const pb::GroupAggregateSpec& spec, const OurNode& ours, const FlinkNode& theirs) {
  RequireAlike(theirs.kind == "group-aggregate" || theirs.kind == "global-group-aggregate");
  const FlinkAggregate aggregate(FromProto(spec.keys()), spec.calls(), spec.input_retracts(), ours, theirs);
  std::vector<CallColumns> calls;
  for (const pb::AggregateCall& call : spec.calls()) {
    // A set of values has no order.
    if (call.distinct() && call.function() == "LISTAGG")
      throw NoMatch{fmt::format("the order of {} is not known", call.identity())};
    calls.emplace_back(call, spec.input_retracts(), "");
  }

  const std::vector<Field> output = FromProto(ours.node.output());
  Transfer transfer{aggregate.KeyTerms(output), aggregate.MapStates()};
  std::ranges::copy(aggregate.ResultTerms(std::span(output).subspan(spec.keys_size())),
                    std::back_inserter(transfer.output));
  transfer.taken_states.insert(kGroupsState);
  transfer.write = [calls, aggregate, &saved = *theirs.saved, tables = TablesOf(ours.saved)](OpenState& state,
                                                                                             StateWriter* writer) {
    WriteGroups(calls, aggregate, saved, tables, state, *writer);
  };
  return transfer;
}

}  // namespace millrace::savepoints
