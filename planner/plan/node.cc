#include "planner/plan/node.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

namespace millrace::planner {

ExprPtr Rewired::Map(const ExprPtr& expr) const {
  return Replace(expr, [&](const ExprPtr& part) {
    return part->kind == Expr::Kind::kColumn ? node->Ref(positions[part->index]) : nullptr;
  });
}

Node::Node(std::vector<NodePtr> inputs) : inputs_(std::move(inputs)) {
  for (const NodePtr& input : inputs_) depth_ = std::max(depth_, input->depth_ + 1);
  if (depth_ > kMaxPlanDepth) {
    throw Error(Fault::kQuery, fmt::format("the query is a chain of more than {} steps", kMaxPlanDepth),
                "write a part of it to a table, and read that in a second job");
  }
}

NodePtr Node::WithInputs(const std::vector<NodePtr>& inputs) const {
  std::vector<Rewired> rewired;
  for (const NodePtr& input : inputs) rewired.push_back({input, FirstColumns(input->width())});
  return Rebuild(rewired, Demand::Everything(width())).node;
}

Demand Node::NothingOf(size_t input, const Demand& demand) const {
  return {std::vector<Usage>(inputs_[input]->width()), demand.watermarks};
}

NodePtr Node::PushFilterOnColumns(const ColumnList& passed, ExprList& conditions, const FilterFunction& filter) const {
  const ColumnList first = FirstColumns(passed.size());
  ExprList taken = Extract(conditions, [&](const ExprPtr& condition) {
    return !first.empty() && ContainsAll(first, ColumnsRead(*condition));
  });
  if (taken.empty()) return nullptr;
  for (ExprPtr& condition : taken) condition = Rewired{input(), passed}.Map(condition);
  return WithInputs({filter(input(), std::move(taken))});
}

std::vector<NodePtr> TopologicalOrder(const Plan& plan) {
  std::vector<NodePtr> order;
  std::set<const Node*> seen;
  const std::function<void(const NodePtr&)> visit = [&](const NodePtr& node) {
    if (!seen.insert(node.get()).second) return;
    for (const NodePtr& input : node->inputs()) visit(input);
    order.push_back(node);
  };
  for (const NodePtr& sink : plan) visit(sink);
  return order;
}

std::map<const Node*, size_t> CountConsumers(const Plan& plan) {
  std::map<const Node*, size_t> consumers;
  for (const NodePtr& node : TopologicalOrder(plan)) {
    for (const NodePtr& input : node->inputs()) ++consumers[input.get()];
  }
  return consumers;
}

Plan Transform(const Plan& plan, const std::function<NodePtr(const Node&, const NodePtr&)>& rewrite) {
  std::map<const Node*, NodePtr> rewritten;
  const auto look_up = [&](std::vector<NodePtr> nodes) {
    for (NodePtr& node : nodes) node = rewritten.at(node.get());
    return nodes;
  };
  for (const NodePtr& node : TopologicalOrder(plan)) {
    const std::vector<NodePtr> inputs = look_up(node->inputs());
    rewritten[node.get()] = rewrite(*node, inputs == node->inputs() ? node : node->WithInputs(inputs));
  }
  return look_up(plan);
}

ExprList Extract(ExprList& conditions, const std::function<bool(const ExprPtr&)>& test) {
  ExprList taken;
  ExprList left;
  for (ExprPtr& condition : conditions) (test(condition) ? taken : left).push_back(std::move(condition));
  conditions = std::move(left);
  return taken;
}

}  // namespace millrace::planner
