#pragma once

#include <optional>

#include "planner/plan/node.h"

namespace millrace::planner {

// How the change events of a table become changes that its readers can rely on. pb::NormalizeSpec says more.
struct EventHandling {
  enum class Mode : uint8_t {
    kWholeRows,    // Events are applied by the primary key, and each update has its -U.
    kUpserts,      // The same, for a reader that replaces rows by their key itself.
    kRetractions,  // Events are passed on, but a retraction gets the metadata of its row.
  };

  Mode mode = Mode::kWholeRows;
  ColumnList keys;
  bool keys_are_unique = true;
  ColumnList stored;
  size_t width = 0;  // The input's columns before its marks.
  std::optional<uint32_t> truncate_mark;
  std::optional<uint32_t> position_mark;
  uint32_t content_mark = 0;
  bool has_placeholders = false;
  bool has_metadata = false;  // That differs from one event of a row to the next.
  bool is_asked_for = false;  // By table.exec.source.cdc-events-duplicate.
  bool is_for_sinks = false;  // They may hold rows from before the first event that the job reads.
  int64_t ttl_millis = 0;
};

// Outputs the first `width` columns of its input.
NodePtr MakeChangeEvents(NodePtr input, EventHandling handling);

// That of the node, or of the first below it that is no Calc. Null if that is of another kind.
const EventHandling* EventHandlingBelow(const Node& node);

}  // namespace millrace::planner
