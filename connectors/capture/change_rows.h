#pragma once

#include "connectors/capture/changes.h"
#include "connectors/table.h"
#include "core/data/change_batch.h"

namespace millrace::connectors::capture {

// The metadata that a source offers, with the marks of event_marks.h if its rows are changes.
std::vector<Field> OfferedMetadata(bool has_schemas, bool has_marks);
// Whether the job applies the changes by the table's primary key, and so needs no more of an old row than that.
bool AppliesByKey(const TableScan& scan);

// The batch that a reader is filling.
class ChangeRows {
 public:
  ChangeRows(const TableScan& scan, const CaptureTable& options);

  size_t rows() const { return kinds_.size(); }
  bool IsFull() const;

  // An absent value becomes NULL in a retraction, and otherwise the placeholder. `millis` is 0 for a snapshot's row.
  void Add(RowKind kind, const TableVersion& table, Cells cells, int64_t millis);
  void AddTruncate(const TableVersion& table, int64_t millis);
  // For an update of which only one half is to be read.
  void SetKind(size_t row, RowKind kind) { kinds_[row] = kind; }
  RowKind kind(size_t row) const { return kinds_[row]; }

  // The rows so far. It starts again.
  ChangeBatch Take();

 private:
  enum class Metadata : uint8_t { kDatabase, kSchema, kTable, kTime, kRowKind, kTruncates, kPosition, kNull };

  void AddMetadata(const TableVersion& table, int64_t millis, bool truncates);

  const size_t width_;
  const std::string database_;  // Empty if a table's schema is its database.
  const bool is_append_only_;
  std::vector<Metadata> metadata_;
  std::vector<Column> columns_;
  std::vector<RowKind> kinds_;
  size_t bytes_ = 0;
};

inline bool HasPlaceholder(const Type& type) { return type.layout() >= Layout::kBytes; }

}  // namespace millrace::connectors::capture
