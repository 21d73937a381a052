#pragma once

#include <string>
#include <vector>

#include "core/data/change_batch.h"
#include "core/error.h"

namespace millrace {

// A file of a test case: CSV whose first line names the columns, or JSON lines. It may have any of its table's columns,
// and a column `op` with the kind of each change, unless the table has one of that name.
class RowFile {
 public:
  // Throws for a column that is not among `table_columns`.
  RowFile(std::string path, const std::vector<Field>& table_columns);

  // Those of the table that the file has.
  const std::vector<Field>& columns() const { return columns_; }

  // The rows, in these columns of the table. One that the file lacks is NULL. The type of a ROW may leave out fields.
  ChangeBatch Read(const std::vector<Field>& wanted) const;

 private:
  void SplitCsv();
  void SplitJsonLines();
  void AddRecord(std::string_view record);
  [[noreturn]] void Reject(size_t record, const Error& error) const;
  std::vector<RowKind> KindsOf(const Column& ops) const;

  const std::string path_;
  const std::string text_;
  std::vector<std::string> names_;  // As the file has them.
  std::vector<std::string_view> records_;
  std::vector<Field> columns_;
  std::vector<Field> columns_and_op_;
};

}  // namespace millrace
