// SQL has no syntax for Top-N but a filter on a rank:
//   SELECT * FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY item ORDER BY price DESC) AS r FROM bids) WHERE r <= 3
// An OVER would keep and number every row. A Top-N keeps three for each item, and (item, r) is its upsert key.

#include "planner/plan/order/top_n.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "functions/typing.h"
#include "planner/passes/passes.h"
#include "planner/passes/where_rules.h"
#include "planner/plan/basic/where.h"
#include "planner/plan/join/join.h"
#include "planner/plan/join/join_parts.h"
#include "planner/plan/order/over.h"
#include "planner/plan/window/window.h"

namespace millrace::planner {
namespace {

using Clock = RowOrder::Clock;
using Kind = OverFunction::Kind;

// The ranks above `offset`, up to `limit`.
struct RankRange {
  // Returns whether the condition compares the column with a constant, and so has been taken in.
  bool Narrow(const Expr& condition, uint32_t column) {
    if (condition.kind != Expr::Kind::kCall || condition.args.size() != 2) return false;
    const bool mirrored = condition.args[0]->kind == Expr::Kind::kLiteral;
    const Expr& rank = *condition.args[mirrored];
    const Expr& bound = *condition.args[!mirrored];
    const std::string& comparison = condition.function;
    if (rank.kind != Expr::Kind::kColumn || rank.index != column || bound.kind != Expr::Kind::kLiteral) return false;
    if (!bound.type.IsInteger() || bound.literal->IsNull(0) || comparison == "<>") return false;
    const bool is_upper = comparison == "=" || comparison.starts_with(mirrored ? '>' : '<');
    const bool is_lower = comparison == "=" || comparison.starts_with(mirrored ? '<' : '>');
    const Int128 value = VisitFixedWidth(bound.literal->layout(),
                                         [&]<typename T>(T) { return static_cast<Int128>(bound.literal->Get<T>(0)); });
    const bool inclusive = comparison.ends_with('=');
    if (is_upper) limit = std::min(limit, value - !inclusive);
    if (is_lower) offset = std::max(offset, value - inclusive);
    return is_upper || is_lower;
  }

  Int128 offset = 0;
  Int128 limit = UINT64_MAX;
};

std::optional<Ranking::Function> RankingFunctionOf(Kind kind) {
  switch (kind) {
    case Kind::kRowNumber:
      return Ranking::Function::kRowNumber;
    case Kind::kRank:
      return Ranking::Function::kRank;
    case Kind::kDenseRank:
      return Ranking::Function::kDenseRank;
    default:
      return std::nullopt;
  }
}

// If the node is an OVER with one rank, which the conditions limit: a node with the same columns that applies that
// limit. The conditions that it takes over are removed.
NodePtr LimitRank(const Node& node, ExprList& conditions) {
  const OverWindow* window = OverWindowOf(node);
  if (window == nullptr || window->functions.size() != 1 || window->first_rows) return nullptr;
  const std::optional<Ranking::Function> function = RankingFunctionOf(window->functions[0].kind);
  if (!function) return nullptr;
  const NodePtr& input = node.input();
  RankRange range;
  ExprList others = conditions;
  Extract(others, [&](const ExprPtr& condition) { return range.Narrow(*condition, input->width()); });
  if (range.limit == UINT64_MAX) return nullptr;
  if (range.limit <= range.offset) return MakeValues(node.columns(), {});

  // The first rows in time are final as soon as they are known.
  const Clock clock = window->order.ClockOver(*input);
  const bool is_earliest = clock == Clock::kEventTime && range.limit == 1 && !window->mini_batch;
  if (function == Ranking::Function::kRowNumber && (clock == Clock::kArrival || is_earliest) &&
      window->order.keys.size() == 1 && !WindowOf(window->order, *input)) {
    OverWindow limited = *window;
    limited.first_rows = range.limit;
    if (range.offset == 0) conditions = std::move(others);
    return MakeOver(input, std::move(limited));
  }
  conditions = std::move(others);
  return MakeTopN(input, {.order = window->order,
                          .function = *function,
                          .offset = static_cast<uint64_t>(range.offset),
                          .limit = static_cast<uint64_t>(range.limit),
                          .rank_column = window->functions[0].call.identity,
                          .ttl_millis = window->ttl_millis,
                          .origin = window->origin});
}

bool IsRank(const Node& node, uint32_t column) {
  const auto* calc = dynamic_cast<const Calc*>(&node);
  if (calc == nullptr) return OverWindowOf(node) != nullptr && column + 1 == node.width();
  const Expr& value = *calc->projections()[column].value;
  return !calc->condition() && value.kind == Expr::Kind::kColumn && IsRank(*calc->input(), value.index);
}

// Requires that each condition reads only the rank. The projections on the way pass on the Top-N's time attributes.
NodePtr LimitRankBelowProjections(const NodePtr& node, ExprList conditions) {
  const auto* calc = dynamic_cast<const Calc*>(node.get());
  if (calc == nullptr) {
    const NodePtr limited = LimitRank(*node, conditions);
    return Filter(limited ? limited : node, Conjunction(std::move(conditions)));
  }
  std::vector<Projection> projections = calc->projections();
  ExprList values;
  for (const Projection& projection : projections) values.push_back(projection.value);
  for (ExprPtr& condition : conditions) condition = Substitute(condition, values);
  const NodePtr input = LimitRankBelowProjections(calc->input(), std::move(conditions));
  for (Projection& projection : projections) projection.time = ProjectionOf(*input, projection.value, "").time;
  return Project(input, std::move(projections));
}

// The nodes below one that the binder has chosen because its input only inserts: a LIMIT, windows of processing time,
// or a join that is bounded in time and whose watermarks are read. Each would need another plan for retractions.
std::set<const Node*> FindReliedOnToInsert(const Plan& plan) {
  std::set<const Node*> relied_on;
  std::set<const Node*> with_read_watermarks;
  const std::vector<NodePtr> order = TopologicalOrder(plan);
  for (const NodePtr& node : std::views::reverse(order)) {
    Demand demand = Demand::Everything(node->width());
    demand.watermarks = with_read_watermarks.contains(node.get());
    const std::vector<Demand> needs = node->Needs(demand);
    const Windowing* windowing = WindowingOf(*node);
    const std::optional<JoinParts> join = PartsOfJoin(*node);
    const bool relies = relied_on.contains(node.get()) || RowsReadByLimit(*node) ||
                        (windowing != nullptr && windowing->time == kNoColumn) ||
                        (join && join->timing && demand.watermarks);
    for (size_t i = 0; i < needs.size(); ++i) {
      if (needs[i].watermarks) with_read_watermarks.insert(node->input(i).get());
      if (relies && node->input(i)->properties().AppendOnly()) relied_on.insert(node->input(i).get());
    }
  }
  return relied_on;
}

// Limits each rank that has a filter as its only consumer.
Plan LimitFilteredRanks(const Plan& plan, const PassContext& context) {
  const std::map<const Node*, size_t> consumers = CountConsumers(plan);
  const std::set<const Node*> relied_on_to_insert = FindReliedOnToInsert(plan);
  return Transform(plan, [&](const Node& original, const NodePtr& node) -> NodePtr {
    const auto* calc = dynamic_cast<const Calc*>(node.get());
    if (calc == nullptr || consumers.at(original.input().get()) > 1) return node;
    ExprList conditions = Conjuncts(calc->condition());
    NodePtr limited = LimitRank(*calc->input(), conditions);
    if (!limited) return node;
    if (relied_on_to_insert.contains(&original) && !limited->properties().AppendOnly()) {
      if (context.protects_inserts || RankingOf(*limited) == nullptr) return node;
      Ranking guarded = *RankingOf(*limited);
      guarded.only_inserts = true;
      limited = MakeTopN(limited->input(), std::move(guarded));
    }
    return std::make_shared<Calc>(limited, Conjunction(std::move(conditions)), calc->projections());
  });
}

// A ROW_NUMBER by a time attribute is a deduplication. Of rows with one time, the last to come is the latest, and an
// order by processing time is that of arrival, which needs no key.
NodePtr AsDeduplication(const NodePtr& node) {
  const Ranking* ranking = RankingOf(*node);
  if (ranking == nullptr || ranking->function != Ranking::Function::kRowNumber) return node;
  const NodePtr& input = node->input();
  const TimeAttribute time = ranking->order.TimeOver(*input);
  if (time == TimeAttribute::kNone || ranking->order.keys.size() != 1 || !input->properties().AppendOnly()) return node;
  const bool by_arrival = time == TimeAttribute::kProcessing;
  Ranking deduplication = *ranking;
  deduplication.later_row_wins = ranking->order.keys[0].order.descending && (by_arrival || ranking->limit == 1);
  if (by_arrival) deduplication.order.keys.clear();
  return MakeTopN(input, std::move(deduplication));
}

}  // namespace

bool ReadsOnlyRank(const Node& input, const Expr& condition) {
  const ColumnList read = ColumnsRead(condition);
  return read.size() == 1 && IsRank(input, read[0]) && IsDeterministic(condition);
}

NodePtr FilterRanks(const NodePtr& input, ExprList conditions, const EvalContext& context) {
  ExprList on_rank = Extract(conditions, [&](const ExprPtr& condition) { return ReadsOnlyRank(*input, *condition); });
  for (ExprPtr& condition : on_rank) condition = FoldConstants(condition, context);
  const NodePtr limited = on_rank.empty() ? input : LimitRankBelowProjections(input, std::move(on_rank));
  return Filter(limited, Conjunction(std::move(conditions)));
}

Plan PlaceRankLimits(const Plan& plan, const PassContext& context) {
  return Transform(plan, [&](const Node&, const NodePtr& node) {
    const auto* where = dynamic_cast<const Where*>(node.get());
    return where != nullptr ? FilterRanks(where->input(), Conjuncts(where->condition()), context.eval) : node;
  });
}

Plan FindTopN(const Plan& plan, const PassContext& context) {
  Plan result = plan;
  for (Plan limited = LimitFilteredRanks(result, context); limited != result;
       limited = LimitFilteredRanks(result, context)) {
    result = Simplify(limited, context);
  }
  return Transform(result, [](const Node&, const NodePtr& node) { return AsDeduplication(node); });
}

}  // namespace millrace::planner
