#pragma once

#include <optional>
#include <string>

#include "planner/plan/order/row_order.h"

namespace millrace::planner {

struct Ranking {
  enum class Function : uint8_t { kRowNumber, kRank, kDenseRank };  // As in the job graph.

  RowOrder order;
  Function function = Function::kRowNumber;
  uint64_t offset = 0;  // The ranks above it, up to the limit, are kept.
  uint64_t limit = 0;
  std::optional<std::string> rank_column;
  int64_t ttl_millis = 0;
  Origin origin;
  bool later_row_wins = false;  // Of rows that tie.
  bool may_bundle = true;       // Under mini-batch.
  bool only_inserts = false;    // The job fails rather than emit any other change.
};

// Outputs the input's columns, and then the rank if it has a name.
NodePtr MakeTopN(NodePtr input, Ranking ranking);
// Null for a node that is no Top-N.
const Ranking* RankingOf(const Node& node);

// The window that the partition includes, if rows are ranked window by window.
std::optional<WindowBounds> WindowOf(const RowOrder& order, const Node& input);

}  // namespace millrace::planner
