// Decorrelation (binder/decorrelate.h) may compute a subquery for each distinct outer value. It takes that domain from
// the outer FROM clause, which in
//   FROM sales s, shelves h WHERE s.shelf = h.id AND s.units < (SELECT 0.5 * AVG(units) FROM sales WHERE shelf = h.id)
// is a cross product until the WHERE is applied. A domain may hold values that no outer row has, so this pass takes
// h.id from `shelves` alone. Values from several tables come from the rows that the WHERE joins, and failing that from
// the product of each table's distinct values.

#include <map>

#include "functions/typing.h"
#include "planner/passes/passes.h"
#include "planner/passes/where_rules.h"
#include "planner/plan/aggregate/aggregate.h"
#include "planner/plan/basic/where.h"
#include "planner/plan/join/join_parts.h"

namespace millrace::planner {
namespace {

// A node that has every outer value in these columns.
struct ValueSource {
  NodePtr node;
  ColumnList columns;
};

// The part of the source that lies in one input of its join.
ValueSource SideOf(const ValueSource& source, size_t side) {
  const uint32_t left_width = source.node->input(0)->width();
  ValueSource part{source.node->input(side)};
  for (const uint32_t column : source.columns) {
    if ((column >= left_width) == (side == 1)) part.columns.push_back(column - side * left_width);
  }
  return part;
}

// The same values one node further down, if one input has them all.
std::optional<ValueSource> StepDown(const ValueSource& source) {
  if (const std::optional<JoinParts> join = PartsOfJoin(*source.node)) {
    // The input of a padded side lacks the NULLs.
    if (SideOf(source, 1).columns.empty() && !KeepsRight(join->options.kind)) return SideOf(source, 0);
    if (SideOf(source, 0).columns.empty() && !KeepsLeft(join->options.kind)) return SideOf(source, 1);
    return std::nullopt;
  }
  const auto* calc = dynamic_cast<const Calc*>(source.node.get());
  if (calc == nullptr) return std::nullopt;
  ValueSource below{calc->input()};
  for (const uint32_t column : source.columns) {
    const Expr& value = *calc->projections()[column].value;
    if (value.kind != Expr::Kind::kColumn) return std::nullopt;
    below.columns.push_back(value.index);
  }
  return below;
}

class DomainNarrower {
 public:
  Plan Run(const Plan& plan) {
    for (const NodePtr& node : TopologicalOrder(plan)) {
      const auto* where = dynamic_cast<const Where*>(node.get());
      if (where != nullptr && IsJoin(*where->input())) where_of_[where->input().get()] = where->condition();
    }
    return Transform(plan, [&](const Node& original, const NodePtr& node) {
      const Aggregation* domain = AggregationOf(*node);
      if (domain == nullptr || !domain->is_domain || !HoldsCrossProduct(node->input())) return node;
      ValueSource source = Descend({node->input(), domain->keys});
      const auto where = where_of_.find(original.input().get());
      if (HoldsCrossProduct(source.node) && where != where_of_.end()) {
        source = {JoinedRows(node->input(), where->second), domain->keys};
      }
      return DistinctValues(source, *domain);
    });
  }

 private:
  // A non-deterministic condition is left out, since it could drop a row here that the outer query keeps.
  static NodePtr JoinedRows(const NodePtr& joins, const ExprPtr& where) {
    ExprList conditions = Conjuncts(where);
    return FilterJoins(joins,
                       Extract(conditions, [](const ExprPtr& condition) { return IsDeterministic(*condition); }));
  }

  // Looks through joins, filters and projections.
  bool HoldsCrossProduct(const NodePtr& node) {
    if (const auto known = holds_cross_product_.find(node); known != holds_cross_product_.end()) return known->second;
    const auto* where = dynamic_cast<const Where*>(node.get());
    bool holds = IsCrossProduct(*node);
    if (where != nullptr) {
      holds = HoldsCrossProduct(JoinedRows(where->input(), where->condition()));
    } else if (IsJoin(*node) || dynamic_cast<const Calc*>(node.get()) != nullptr) {
      for (const NodePtr& input : node->inputs()) holds = holds || HoldsCrossProduct(input);
    }
    holds_cross_product_[node] = holds;
    return holds;
  }

  ValueSource Descend(ValueSource source) {
    while (HoldsCrossProduct(source.node)) {
      std::optional<ValueSource> below = StepDown(source);
      if (!below) break;
      source = *std::move(below);
    }
    return source;
  }

  NodePtr DistinctValues(const ValueSource& wide_source, Aggregation domain) {
    const ValueSource source = Descend(wide_source);
    const std::optional<JoinParts> join = PartsOfJoin(*source.node);
    if (!join || join->options.kind != JoinKind::kInner || !HoldsCrossProduct(source.node)) {
      domain.keys = source.columns;
      return MakeGroupAggregate(source.node, std::move(domain));
    }
    const NodePtr left = DistinctValues(SideOf(source, 0), domain);
    const NodePtr right = DistinctValues(SideOf(source, 1), domain);
    uint32_t next_left = 0;
    uint32_t next_right = left->width();
    ColumnList order;
    for (const uint32_t column : source.columns) {
      order.push_back(column < source.node->input(0)->width() ? next_left++ : next_right++);
    }
    const JoinOptions options{JoinKind::kInner, domain.batch, domain.ttl_millis, domain.ttl_millis, domain.origin};
    return SelectColumns(MakeJoin(left, right, {}, options), order);
  }

  std::map<const Node*, ExprPtr> where_of_;  // By the joins of a FROM clause.
  std::map<NodePtr, bool> holds_cross_product_;
};

}  // namespace

Plan NarrowSubqueryDomains(const Plan& plan, const PassContext& context) {
  return context.removes_cross_products ? DomainNarrower().Run(plan) : plan;
}

}  // namespace millrace::planner
