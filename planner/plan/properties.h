#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/data/type.h"
#include "core/error.h"

namespace millrace::planner {

using ColumnList = std::vector<uint32_t>;
inline constexpr uint32_t kNoColumn = UINT32_MAX;

// A clause of the statement, for errors that arise once the syntax is gone.
struct Origin {
  SourceSpan where;
  std::string clause;
};

enum class TimeAttribute : uint8_t { kNone, kEvent, kProcessing };

// The shape of windows. pb::Window explains the members.
struct Window {
  enum class Kind : uint8_t { kTumble, kHop, kCumulate, kSession };

  Kind kind = Kind::kTumble;
  int64_t size = 0;
  int64_t step = 0;
  int64_t offset = 0;
  bool local = false;

  bool operator==(const Window&) const = default;
};

// What a column tells of the window that its row belongs to.
struct WindowPart {
  enum class Role : uint8_t { kStart, kEnd, kTime };

  Role role = Role::kStart;
  Window window;

  bool operator==(const WindowPart&) const = default;
};

// What is still known of a column that was a time attribute, and has been passed on unchanged since.
struct FormerTime {
  TimeAttribute was = TimeAttribute::kNone;
  // Cut event time into steps of this many milliseconds. A row that was on time still comes before the watermark has
  // passed its step: 1 after DISTINCT, and the window's size for a key of a tumbling window. 0 if a row may come at
  // any time, as after a regular join.
  int64_t step = 0;
};

struct PlanColumn {
  std::string name;
  Type type;
  TimeAttribute time = TimeAttribute::kNone;
  std::optional<WindowPart> window;
  std::optional<Origin> time_lost;  // The clause that made an ordinary value of a time attribute.
  FormerTime former;

  bool HoldsProcessingTime() const {
    return time == TimeAttribute::kProcessing || former.was == TimeAttribute::kProcessing;
  }
  // As FormerTime::step, for a time attribute too.
  int64_t EventTimeStep() const { return time == TimeAttribute::kEvent ? 1 : former.step; }

  // The column after a clause whose rows come in no order of time, or only in the order of such steps.
  PlanColumn WithoutTime(const Origin& clause, int64_t step = 0) const {
    const bool is_attribute = time != TimeAttribute::kNone;
    return {.name = name,
            .type = type,
            .time_lost = is_attribute || former.step > step ? clause : time_lost,
            .former = {is_attribute ? time : former.was, step}};
  }
};

struct WindowBounds {
  uint32_t start = 0;
  uint32_t end = 0;
  Window window;
};
// The start and the end of one window, if both are among the chosen columns. Such rows are all there once the watermark
// has passed the window.
std::optional<WindowBounds> FindWindowBounds(std::span<const PlanColumn> columns, const ColumnList& chosen);

// A unique key: columns in which no two live rows are equal. With none, there is at most one row.
//
// It is also an upsert key if the changes of each of its values arrive in the order in which they were made. A consumer
// can then replace a row by its key, and needs no -U. An exchange by other columns ends that. Take totals by `item`
// that are joined on the total, so that they are hashed by it:
//   -U(lamp, 1) goes to one subtask, and +U(lamp, 2) to another, which may be the faster
// After the join `item` is still unique in the end, but a sink may see the new row before the old one's retraction,
// and would delete the lamp. Such a sink gets a materializer.
struct Key {
  ColumnList columns;
  bool upsert = true;  // Whether each value's changes have stayed in order through every exchange.
};

// What is known of the changes that a node emits.
struct Properties {
  bool updates = false;
  bool deletes = false;
  // A -U may stand for a deletion, as when a filter drops the +U that follows it.
  bool lone_update_before = false;
  Origin cause;  // Of the updates or deletes.
  std::vector<Key> keys;

  bool AppendOnly() const { return !updates && !deletes; }
  bool IsUnique(const ColumnList& columns) const;
  // An upsert key that lies within `columns`, if there is one.
  const Key* UpsertKeyWithin(const ColumnList& columns) const;
  // Leaves out a key that adds nothing, and keeps the list short.
  void AddKey(Key key);
};

ColumnList FirstColumns(size_t count);
bool Contains(const ColumnList& columns, uint32_t column);
bool ContainsAll(const ColumnList& columns, const ColumnList& part);
// The new position of each column, or nothing if one has none.
std::optional<ColumnList> Translate(const ColumnList& columns, const ColumnList& positions);

std::vector<Field> FieldsOf(std::span<const PlanColumn> columns);
std::vector<PlanColumn> PlainColumns(std::span<const Field> fields);
// The names of the chosen columns, with commas between them.
std::string ListNames(std::span<const PlanColumn> columns, const ColumnList& chosen);

}  // namespace millrace::planner
