#include "planner/plan/order/row_order.h"

#include <fmt/format.h>

#include "planner/plan/expr_tools.h"
#include "planner/plan/window/window.h"
#include "proto/operators/ordered.pb.h"

namespace millrace::planner {

TimeAttribute RowOrder::TimeOver(const Node& input) const {
  return keys.empty() || batch ? TimeAttribute::kNone : input.columns()[keys[0].column].time;
}

RowOrder::Clock RowOrder::ClockOver(const Node& input) const {
  if (batch) return Clock::kAtEnd;
  const TimeAttribute time = TimeOver(input);
  if (time == TimeAttribute::kNone || keys[0].order.descending || !input.properties().AppendOnly()) return Clock::kNone;
  return time == TimeAttribute::kEvent ? Clock::kEventTime : Clock::kArrival;
}

void RowOrder::AddTo(Demand& needs, const Node& input) const {
  needs.AddColumns(partition);
  for (const SortKey& key : keys) needs.AddColumns({key.column});
  needs.watermarks |= ClockOver(input) == Clock::kEventTime;
}

RowOrder RowOrder::Rewire(const Rewired& input) const {
  RowOrder rewired{input.Map(partition), keys, batch};
  for (SortKey& key : rewired.keys) key.column = input.positions[key.column];
  return rewired;
}

std::string RowOrder::Fingerprint() const {
  std::string text = planner::Fingerprint(partition);
  for (const auto& [column, order] : keys) text += fmt::format("{} {} {};", column, order.descending, order.nulls_last);
  return text;
}

std::string RowOrder::Describe(const Node& input) const {
  std::string text;
  for (const auto& [column, order] : keys) {
    text += (text.empty() ? "by " : ", ") + input.columns()[column].name + (order.descending ? " DESC" : "");
    if (order.nulls_last != order.descending) text += order.nulls_last ? " NULLS LAST" : " NULLS FIRST";
  }
  if (partition.empty()) return text;
  return fmt::format("in ({}){}{}", ListNames(input.columns(), partition), text.empty() ? "" : " ", text);
}

void RowOrder::ToProto(const Node& input, pb::RowOrder& out) const {
  out.set_clock(static_cast<pb::RowOrder::Clock>(ClockOver(input)));
  out.mutable_partition()->Assign(partition.begin(), partition.end());
  for (const auto& [column, order] : keys) {
    pb::SortKey& key = *out.add_keys();
    key.set_column(column);
    key.set_descending(order.descending);
    key.set_nulls_last(order.nulls_last);
  }
}

NodePtr RowOrder::FilterPartitions(const Node& node, ExprList& conditions, const FilterFunction& filter) const {
  ExprList early = Extract(conditions, [&](const ExprPtr& each) { return ContainsAll(partition, ColumnsRead(*each)); });
  return early.empty() ? nullptr : node.WithInputs({filter(node.input(), std::move(early))});
}

OperatorDraft RowOrder::Draft(const Node& node, std::string kind, const std::string& detail, const GraphBuilder& graph,
                              OperatorId input, bool update_before) const {
  const std::string order = Describe(*node.input());
  const char* separator = order.empty() || detail.empty() ? "" : ": ";
  OperatorDraft draft = DraftOf(node, std::move(kind), order + separator + detail, update_before);
  draft.version_1_name = order;
  for (const uint32_t key : partition) {
    if (const auto& bound = node.input()->columns()[key].window)
      draft.version_1_name += " " + planner::Describe(bound->window);
  }
  draft.parallelism = graph.ParallelismFor(partition);
  draft.inputs = {{.from = input, .keys = partition}};
  draft.hashed_by = partition;
  return draft;
}

}  // namespace millrace::planner
