#pragma once

#include <optional>
#include <string>
#include <vector>

#include "planner/plan/aggregate/aggregate_call.h"
#include "planner/plan/order/row_order.h"

namespace millrace::planner {

struct OverFunction {
  // As in the job graph.
  enum class Kind : uint8_t { kAggregate, kRowNumber, kRank, kDenseRank, kPercentRank, kCumeDist, kNtile, kNeighbour };

  Kind kind = Kind::kAggregate;
  // Gives every kind its name, its result and its arguments. Those of a neighbour are its value, any fallback,
  // and any offset that is not a constant, by which `number` is multiplied.
  AggregateCall call;
  int64_t number = 0;  // Of tiles, or of rows ahead.

  bool HasOffsetColumn() const { return kind == Kind::kNeighbour && call.args.size() == 3; }
};

struct FrameBound {
  enum class Kind : uint8_t { kUnbounded, kRows, kValue, kPeers };

  Kind kind = Kind::kUnbounded;
  int64_t rows_ahead = 0;
  uint32_t column = 0;  // For kValue: the farthest value of the order key that is in the frame.

  bool operator==(const FrameBound&) const = default;
};

struct OverWindow {
  RowOrder order;
  FrameBound start;
  FrameBound end;
  int64_t range_millis = 0;  // How far back a frame in time reaches.
  bool looks_ahead = false;  // The frame may hold rows that come after the current one's peers.
  std::vector<OverFunction> functions;
  std::optional<uint64_t> first_rows;
  bool mini_batch = false;
  int64_t ttl_millis = 0;
  Origin origin;
};

// Outputs the input's columns, and then one for each function.
NodePtr MakeOver(NodePtr input, OverWindow window);
// Null for a node that is no OVER.
const OverWindow* OverWindowOf(const Node& node);

}  // namespace millrace::planner
