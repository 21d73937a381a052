#include "planner/plan/basic/where.h"

#include "core/check.h"

namespace millrace::planner {

Where::Where(const NodePtr& input, ExprPtr condition, const Node& outcome)
    : Calc(input, std::move(condition), PassThrough(*input)) {
  CHECK(outcome.width() == width(), "a filter keeps the columns of its input");
  columns_ = outcome.columns();
  properties_ = outcome.properties();
}

Rewired Where::Rebuild(std::span<const Rewired> inputs, const Demand&) const {
  return {std::make_shared<Where>(inputs[0].node, inputs[0].Map(condition()), *this), inputs[0].positions};
}

}  // namespace millrace::planner
