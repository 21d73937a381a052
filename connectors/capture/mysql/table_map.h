#pragma once

#include "connectors/capture/changes.h"
#include "connectors/capture/mysql/binlog_values.h"
#include "connectors/capture/mysql/table_definitions.h"

namespace millrace::connectors::capture::mysql {

// The layout of a table's rows in the events that follow its table map.
class TableMap {
 public:
  // `in` is past the table's name. Throws kData, with the column's name, if the scan cannot be read from such rows.
  TableMap(WireReader in, const TableDefinitions::Name& table, const TableDefinitions& definitions,
           const Selection& selection);

  const TableVersion& version() const { return version_; }
  size_t width() const { return columns_.size(); }

  // One image of a row, with the columns whose bits are set in `present`. Its cells last until the next of its kind.
  Cells ReadRow(WireReader& in, std::string_view present, bool is_old);

 private:
  TableVersion version_;
  std::vector<BinlogColumn> columns_;
  std::vector<int> column_of_cell_;  // Negative for a column that the table lacks.
  std::vector<bool> is_read_;
  std::vector<Cell> values_;  // For each column.
  std::vector<Cell> old_cells_;
  std::vector<Cell> new_cells_;
  Buffer old_texts_;
};

// As jdbc::mysql::AppendValue, for a column of the scan.
std::function<void(std::string_view, Column&)> ReaderOf(const Field& column, jdbc::mysql::StoredType stored,
                                                        const TimeZone& zone);

}  // namespace millrace::connectors::capture::mysql
