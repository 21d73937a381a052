#include <algorithm>

#include "planner/plan/basic/basic_nodes.h"
#include "planner/plan/graph_builder.h"
#include "proto/operators/basic.pb.h"

namespace millrace::planner {
namespace {

class Union : public Node {
 public:
  explicit Union(std::vector<NodePtr> operands) : Node(std::move(operands)) {
    columns_ = input()->columns();
    for (const NodePtr& operand : inputs()) {
      for (size_t i = 0; i < width(); ++i) {
        const PlanColumn& column = operand->columns()[i];
        if (column.type.nullable()) columns_[i].type = columns_[i].type.Nullable();
        if (column.time != columns_[i].time) columns_[i].time = TimeAttribute::kNone;
        if (column.former.was != columns_[i].former.was) columns_[i].former = {};
        if (column.former.step != columns_[i].former.step) columns_[i].former.step = 0;
        if (column.window != columns_[i].window) columns_[i].window.reset();
      }
      const Properties& changes = operand->properties();
      if (properties_.AppendOnly()) properties_.cause = changes.cause;
      properties_.updates |= changes.updates;
      properties_.deletes |= changes.deletes;
      properties_.lone_update_before |= changes.lone_update_before;
    }
  }

  std::optional<std::string> Fingerprint() const override { return ""; }

  ExprList Expressions() const override {
    ExprList expected;
    for (uint32_t i = 0; i < inputs().size() * width(); ++i)
      expected.push_back(MakeColumnRef(i, columns_[i % width()].type));
    return expected;
  }

  // Whole columns, so that all operands keep the same types.
  std::vector<Demand> Needs(const Demand& demand) const override {
    Demand needs = NothingOf(0, demand);
    needs.AddColumns(demand.UsedColumns());
    return std::vector(inputs().size(), needs);
  }

  Rewired Rebuild(std::span<const Rewired> rewired, const Demand& demand) const override {
    std::vector<NodePtr> operands;
    for (const Rewired& operand : rewired) operands.push_back(operand.node);
    return {MakeUnion(std::move(operands)), demand.Positions()};
  }

  NodePtr AcceptFilter(ExprList& conditions, const FilterFunction& filter) const override {
    std::vector<NodePtr> operands;
    for (const NodePtr& operand : inputs()) operands.push_back(filter(operand, conditions));
    conditions.clear();
    return MakeUnion(std::move(operands));
  }

  bool NeedsUpdateBefore(bool consumers_need) const override { return consumers_need; }

  OperatorId Lower(GraphBuilder& graph, std::span<const OperatorId> operands, bool update_before) const override {
    OperatorDraft draft = DraftOf(*this, "Union", "", update_before);
    for (const OperatorId operand : operands) {
      draft.parallelism = std::max(draft.parallelism, graph[operand].parallelism);
      draft.inputs.push_back({operand});
    }
    return graph.Add(std::move(draft), pb::UnionSpec());
  }
};

}  // namespace

NodePtr MakeUnion(std::vector<NodePtr> inputs) {
  return inputs.size() == 1 ? inputs[0] : std::make_shared<Union>(std::move(inputs));
}

}  // namespace millrace::planner
