#pragma once

#include <string_view>
#include <vector>

#include "connectors/filesystem/file_table.h"
#include "functions/evaluator.h"

namespace millrace::connectors {

// One row with the value that a path gives to a partition column. Throws kData if it is none of the column's type.
Column PartitionValue(const FileTable& table, const Field& column, std::string_view path);

// Partition pruning: applies a scan's filters to the values in the names of folders. For `dt = 1 AND hr > 8`,
//   dt=2/         is ruled out, and need not be listed
//   dt=1/         may hold rows, since hr is not known yet
//   dt=1/hr=7/    is ruled out
// A filter that fails on a value rules nothing out, so that the job reports the error if there is a row to cause it.
class PartitionFilter {
 public:
  PartitionFilter(const FileTable& table, const TableScan& scan, const TimeZone& zone);
  PartitionFilter(const PartitionFilter&) = delete;

  bool KeepsFile(std::string_view path);
  // Takes a folder below the table's own.
  bool KeepsFolder(std::string_view path);

 private:
  struct Condition {
    std::vector<uint32_t> columns;  // Those that it reads.
    Evaluator evaluator;
  };

  bool MayHold(Condition& condition, std::string_view path) const;

  const FileTable& table_;
  const std::vector<Field> columns_;
  const EvalContext context_;
  std::vector<Condition> conditions_;
};

}  // namespace millrace::connectors
