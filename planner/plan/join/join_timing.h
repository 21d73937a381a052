#pragma once

#include "planner/plan/node.h"

namespace millrace::planner {

// How the condition of a join bounds the distance in time between its rows, so that old rows can be let go.
struct JoinTiming {
  TimeAttribute clock = TimeAttribute::kEvent;
  uint32_t left_time = 0;
  uint32_t right_time = 0;  // In the right input.
  int64_t lower = 0;        // Of the right time minus the left, in milliseconds.
  int64_t upper = 0;
  std::optional<Window> window;  // For a window join, whose times are the windows' ends.
  ExprList bounds;               // The conditions that say no more than the above.
};

// For conditions that equate the start and the end of the sides' windows.
std::optional<JoinTiming> FindWindowTiming(const Node& left, const Node& right, const ExprList& conditions);
// For conditions that bound one time attribute by another, from both sides.
std::optional<JoinTiming> FindIntervalTiming(const Node& left, const Node& right, const ExprList& conditions);

}  // namespace millrace::planner
