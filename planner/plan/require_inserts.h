#pragma once

#include <fmt/format.h>

#include "planner/diagnostics.h"
#include "planner/plan/node.h"

namespace millrace::planner {

// For CheckInputChanges. An input that only inserted when it was bound may retract once a pass has found a Top-N in it.
inline void RequireInserts(const Node& input, std::string_view consumer) {
  const Properties& changes = input.properties();
  if (changes.AppendOnly()) return;
  Reject(changes.cause.where,
         fmt::format("{} takes only inserts, but {} produces updates", consumer, changes.cause.clause),
         "a filter on a rank makes a Top-N, which takes rows back");
}

}  // namespace millrace::planner
