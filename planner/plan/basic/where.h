#pragma once

#include "planner/plan/basic/calc.h"

namespace millrace::planner {

// A filter as it is written over joins or over a rank. The first passes dissolve it into those.
//
// Such a filter changes what later clauses may rely on: a join that it bounds in time keeps its time attributes, and a
// rank that it limits has a key. So it has the columns and properties of `outcome`, which is what the passes will make
// of it.
class Where : public Calc {
 public:
  Where(const NodePtr& input, ExprPtr condition, const Node& outcome);

  Rewired Rebuild(std::span<const Rewired> inputs, const Demand& demand) const override;
};

}  // namespace millrace::planner
