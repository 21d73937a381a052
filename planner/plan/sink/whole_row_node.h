#pragma once

#include "planner/plan/node.h"

namespace millrace::planner {

// A node at the end of a plan. It takes every column of its input, and has them under the names and types of a table.
class WholeRowNode : public Node {
 public:
  std::optional<std::string> Fingerprint() const override { return std::nullopt; }

  ExprList Expressions() const override {
    ExprList expected;
    for (uint32_t i = 0; i < width(); ++i) expected.push_back(Ref(i));
    return expected;
  }

  std::vector<Demand> Needs(const Demand& demand) const override {
    Demand needs = Demand::Everything(input()->width());
    needs.watermarks = demand.watermarks;
    return {needs};
  }

 protected:
  WholeRowNode(NodePtr input, std::vector<PlanColumn> columns) : Node({input}) {
    columns_ = std::move(columns);
    properties_ = input->properties();
  }
};

}  // namespace millrace::planner
