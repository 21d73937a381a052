#pragma once

#include <cstdint>
#include <string_view>

// Metadata that the planner, and no user, asks of change events when it applies them by a primary key.
namespace millrace::connectors::cdc {

// Is always NULL. Its type is a ROW of the key's columns, and so tells the decoder the key. An update then needs no old
// row, and one that changes the key is given as -D and +I. So a -U is always followed by the +U of its key.
inline constexpr std::string_view kKeyMark = "$key";
// A BOOLEAN, of the dialects that truncate. A truncate is a -D for which it is true, with NULL in every physical
// column.
inline constexpr std::string_view kTruncateMark = "$truncates";
// In dialects that truncate, the column with the BYTES of a LogPosition.
inline constexpr std::string_view kPositionMark = "$position";
// A BIGINT. For a create or a delete that names no database as its origin, and so was written by a job, it is a hash of
// the whole row. For any other event it is NULL. Its values are stored.
inline constexpr std::string_view kContentMark = "$content";
// The bit of a kContentMark which says that the row has a value outside its key.
inline constexpr uint64_t kHasValuesBit = 1;
// Is never read. A dialect that offers it may send a placeholder for a value that has not changed.
inline constexpr std::string_view kPlaceholdersMark = "$placeholders";
inline constexpr std::string_view kPlaceholder = "__debezium_unavailable_value";

// Takes a metadata key with or without a connector's prefix.
inline bool IsMark(std::string_view key) { return key.find('$') != std::string_view::npos; }

// Where an event stands in its database's log. A topic's partitions do not keep that order, and a truncate is sent to
// only one of them. The bytes are stored. A member is 0 if the event does not say.
struct LogPosition {
  uint64_t table = 0;  // A hash of the names of the server, the database, the schema and the table.
  int64_t millis = 0;
  int64_t sequence = 0;  // PostgreSQL's LSN, or the place in GoldenGate's trail.

  // A clock can step back and a log can start anew, so neither number may say otherwise.
  bool IsSurelyBefore(const LogPosition& other) const {
    if (millis == 0 || millis > other.millis) return false;
    if (sequence == 0 || other.sequence == 0) return millis < other.millis;
    return sequence < other.sequence;
  }
};

}  // namespace millrace::connectors::cdc
