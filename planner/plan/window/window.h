#pragma once

#include "planner/plan/aggregate/aggregate.h"

namespace millrace::pb {
class Window;
}

namespace millrace::planner {

struct Windowing {
  Window window;
  uint32_t time = kNoColumn;  // kNoColumn for processing time.
  ColumnList partition;       // Each value of these has its own sessions.
  bool batch = false;
  Origin origin;
  // False if rows may come at any time. The bounds are then ordinary timestamps, and nothing waits for a watermark.
  bool closes = true;
};

// Repeats each row for each window that holds it, and adds the columns window_start, window_end and window_time.
NodePtr MakeWindows(NodePtr input, Windowing windowing);
// What a node from MakeWindows does. Nothing for any other node.
const Windowing* WindowingOf(const Node& node);

// GROUP BY with `bounds` among the keys, which emits each group once, when its window closes. It has the columns of
// MakeAggregate.
NodePtr MakeWindowAggregate(NodePtr input, const Aggregation& aggregation, const WindowBounds& bounds);
// What MakeWindows does for sessions, as a chain of other nodes. No operator assigns sessions to rows.
NodePtr ExpandSessions(NodePtr input, const Windowing& windowing);

// The three columns that describe a window.
std::vector<PlanColumn> WindowColumns(const Window& window, bool batch);
std::string Describe(const Window& window);
void ToProto(const Window& window, pb::Window& out);

}  // namespace millrace::planner
