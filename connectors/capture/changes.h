#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "connectors/capture/capture.pb.h"
#include "connectors/capture/capture_table.h"
#include "core/data/column.h"

// Changes as a dialect gives them. Values are in the database's text, so that a snapshot and a log are read alike.
namespace millrace::connectors::capture {

struct Cell {
  enum class Kind : uint8_t { kAbsent, kNull, kValue };

  bool operator==(const Cell&) const = default;

  Kind kind = Kind::kAbsent;  // The log leaves some values out.
  std::string_view text;
};

// A row has a cell for each column of the scan, then for each of its table's chunk key, and then of its primary key.
using Cells = std::span<const Cell>;

// What one scan reads.
struct Selection {
  // The table's place in the plan, if the plan has it.
  std::optional<uint32_t> Find(std::string_view schema, std::string_view name) const;
  // The names of the cells of a row.
  std::vector<std::string> CellNames(std::optional<uint32_t> planned) const;

  CaptureTable options;
  std::vector<Field> columns;
  pb::CapturePlan plan;
  TimeZone zone;
  size_t max_record_bytes = 0;
};

// A table, as it is defined at some time.
struct TableVersion {
  std::string schema;
  std::string name;
  std::optional<uint32_t> planned;
  // For each column of the scan. It throws kData for a text that the column cannot hold.
  std::vector<std::function<void(std::string_view, Column&)>> readers;
};

struct Transaction {
  uint64_t id = 0;     // In MySQL, the number in its GTID.
  std::string source;  // The UUID in its GTID.
  std::string file;
  uint64_t offset = 0;
  int64_t millis = 0;
};

class ChangeListener {
 public:
  virtual void Insert(const Transaction& transaction, const TableVersion& table, Cells row) = 0;
  // `before` is empty if the log has nothing of the old row, which means that its key has not changed.
  virtual void Update(const Transaction& transaction, const TableVersion& table, Cells before, Cells after) = 0;
  virtual void Delete(const Transaction& transaction, const TableVersion& table, Cells row) = 0;
  virtual void Truncate(const Transaction& transaction, const TableVersion& table) = 0;

 protected:
  ~ChangeListener() = default;
};

// Turns a log's messages into the changes of the selected tables. It passes over all that lies before its place, so the
// messages may begin at any earlier transaction. Throws kData for a message that is malformed.
class LogDecoder {
 public:
  virtual ~LogDecoder() = default;

  // The messages begin anew.
  virtual void Restart() = 0;
  // Returns false if it has decoded only a part of a large message, and must be given the same one again.
  virtual bool Decode(std::string_view message, ChangeListener& listener) = 0;

  // Enough to connect with, and all that a checkpoint needs.
  virtual pb::LogPlace Place() const = 0;
  virtual pb::LogPlace PlaceToStore() const { return Place(); }
};

// Counts the changes of a transaction, so that a place can lie within one, however large it is.
class TransactionProgress {
 public:
  explicit TransactionProgress(const pb::LogPlace& place) : id_(place.transaction()), read_(place.changes_read()) {}

  // For a transaction that has not been read whole.
  void Begin(std::string_view id);
  // Follows each change. Returns false for one that has been read before.
  bool Count() {
    if (++seen_ <= read_) return false;
    read_ = seen_;
    return true;
  }
  void Commit() { read_ = 0; }
  bool IsWithin() const { return read_ > 0; }
  void Store(pb::LogPlace& place) const;

 private:
  std::string id_;
  uint64_t read_;
  uint64_t seen_ = 0;
};

[[noreturn]] void RejectMissingColumn(const TableVersion& table, std::string_view column);

}  // namespace millrace::connectors::capture
