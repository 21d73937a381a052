// Inner joins run in the order in which they are written, unless that makes a cross product which another order avoids:
//   FROM parts p, suppliers s, offers o WHERE p.id = o.part AND s.id = o.supplier
// would pair every part with every supplier. So a table waits until an equality links it to those before it, which
// gives parts, offers, suppliers. A chain of joins that loses no cross product stays as it is, and so does its stored
// state.

#include <algorithm>
#include <set>

#include "functions/typing.h"
#include "planner/passes/passes.h"
#include "planner/plan/basic/calc.h"
#include "planner/plan/join/join_parts.h"

namespace millrace::planner {
namespace {

bool CanReorder(const Node& node) {
  const std::optional<JoinParts> join = PartsOfJoin(node);
  return join && join->options.kind == JoinKind::kInner && !join->timing &&
         std::ranges::all_of(join->conditions, [](const ExprPtr& condition) { return IsDeterministic(*condition); });
}

// A chain of joins in the making. Conditions that wait read the columns of the original chain.
struct PartialChain {
  // Adds the right input of an original join, with each waiting condition that can be tested from then on.
  PartialChain Add(const Node& join) const {
    PartialChain next = *this;
    const NodePtr& table = join.input(1);
    for (uint32_t i = 0; i < table->width(); ++i) next.positions[join.input(0)->width() + i] = node->width() + i;
    ExprList conditions = Extract(next.waiting, [&](const ExprPtr& condition) {
      return Translate(ColumnsRead(*condition), next.positions).has_value();
    });
    for (ExprPtr& condition : conditions) {
      condition = Replace(condition, [&](const ExprPtr& part) {
        return part->kind == Expr::Kind::kColumn ? MakeColumnRef(next.positions[part->index], part->type) : nullptr;
      });
    }
    next.node = MakeJoin(node, table, std::move(conditions), PartsOfJoin(join)->options);
    return next;
  }

  NodePtr node;
  ColumnList positions;  // Of the original chain's columns, or kNoColumn.
  ExprList waiting;
};

// A STATE_TTL hint says how long one join keeps a table's rows. In another order, other joins would keep them.
bool HaveOneTtl(const std::vector<const Node*>& joins) {
  const int64_t ttl_millis = PartsOfJoin(*joins[0])->options.left_ttl_millis;
  return std::ranges::all_of(joins, [&](const Node* join) {
    const JoinOptions options = PartsOfJoin(*join)->options;
    return options.left_ttl_millis == ttl_millis && options.right_ttl_millis == ttl_millis;
  });
}

// Each of the joins is the left input of the next. Gives nothing if no better order is found.
NodePtr Reorder(std::vector<const Node*> joins) {
  const auto cross_products = std::ranges::count_if(joins, [](const Node* join) { return IsCrossProduct(*join); });
  if (cross_products == 0 || !HaveOneTtl(joins)) return nullptr;
  PartialChain chain{.node = joins[0]->input(0), .positions = FirstColumns(joins[0]->input(0)->width())};
  chain.positions.resize(joins.back()->width(), kNoColumn);
  for (const Node* join : joins) std::ranges::copy(PartsOfJoin(*join)->conditions, std::back_inserter(chain.waiting));

  ptrdiff_t remaining_products = 0;
  while (!joins.empty()) {
    auto next = std::ranges::find_if(joins, [&](const Node* join) { return !IsCrossProduct(*chain.Add(*join).node); });
    if (next == joins.end()) {
      next = joins.begin();
      ++remaining_products;
    }
    chain = chain.Add(**next);
    joins.erase(next);
    // A join that has become bounded in time would drop late rows, which the query as written keeps.
    if (!CanReorder(*chain.node)) return nullptr;
  }
  return remaining_products < cross_products ? SelectColumns(chain.node, chain.positions) : nullptr;
}

}  // namespace

Plan ReorderJoins(const Plan& plan, const PassContext& context) {
  if (!context.removes_cross_products) return plan;
  const std::map<const Node*, size_t> consumers = CountConsumers(plan);
  std::set<const Node*> continued;  // The joins whose one consumer is the next of their chain.
  for (const NodePtr& node : TopologicalOrder(plan)) {
    if (CanReorder(*node) && CanReorder(*node->input(0)) && consumers.at(node->input(0).get()) == 1) {
      continued.insert(node->input(0).get());
    }
  }
  bool has_changed = false;
  const Plan reordered = Transform(plan, [&](const Node& original, const NodePtr& node) {
    if (!CanReorder(original) || continued.contains(&original)) return node;
    std::vector<const Node*> joins{node.get()};
    for (const Node* link = original.input(0).get(); continued.contains(link); link = link->input(0).get()) {
      joins.push_back(joins.back()->input(0).get());
    }
    std::ranges::reverse(joins);
    const NodePtr better = Reorder(std::move(joins));
    has_changed |= better != nullptr;
    return better ? better : node;
  });
  return has_changed ? Simplify(reordered, context) : plan;
}

}  // namespace millrace::planner
