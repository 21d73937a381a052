#include "planner/plan/basic/where.h"

#include "core/check.h"

namespace millrace::planner {

Where::Where(const NodePtr& input, ExprPtr condition, const Node& outcome)
    : Calc(input, std::move(condition), PassThrough(*input)) {
  CHECK(outcome.width() == width(), "a filter keeps the columns of its input");
  for (size_t i = 0; i < width(); ++i) {
    columns_[i] = outcome.columns()[i];
    columns_[i].type = input->columns()[i].type;
  }
  properties_ = outcome.properties();
}

Rewired Where::Rebuild(std::span<const Rewired> inputs, const Demand&) const {
  return {std::make_shared<Where>(inputs[0].node, inputs[0].Map(condition()), *this), inputs[0].positions};
}

}  // namespace millrace::planner
