#pragma once

#include <memory>
#include <vector>

#include "planner/plan/order/row_order.h"

namespace millrace::pb {
class MatchSpec;
}

namespace millrace::planner {

// MATCH_RECOGNIZE, which reads all of its input's columns. The spec lacks only the order. The first columns of the
// output are the partition's.
NodePtr MakeMatch(NodePtr input, RowOrder order, std::shared_ptr<const pb::MatchSpec> spec,
                  std::vector<PlanColumn> columns);

}  // namespace millrace::planner
