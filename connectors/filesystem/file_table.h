#pragma once

#include <optional>
#include <string>
#include <vector>

#include "connectors/filesystem/partition_time.h"
#include "connectors/formats/format.h"
#include "connectors/support/bad_record_options.h"
#include "core/time/clock.h"

namespace millrace::connectors {

struct FileTable {
  static FileTable Read(const TableDefinition& table, Options& options);

  std::string path;
  Format format;
  // Positions among the table's columns. The values of partition columns are in the names of folders, not in files.
  std::vector<uint32_t> file_columns;
  std::vector<uint32_t> partition_columns;
  std::vector<Field> partition_fields;
  std::string default_partition;  // Stands for NULL and the empty string.

  std::optional<Millis> monitor_interval;
  std::optional<Pattern> path_pattern;
  uint64_t split_bytes = 0;  // A columnar file is dealt out in parts of this size.
  BadRecordOptions bad_records;

  uint64_t roll_bytes = 0;
  // A file stays open across checkpoints until it is this old, or has had no rows for this long.
  Millis roll_age = 0ms;
  Millis roll_silence = 0ms;
  std::optional<uint64_t> merged_bytes;  // If it is set, a checkpoint's small files are merged up to this size.
  size_t merges_at_once = 1;
  bool shuffles_by_partition = false;
  std::optional<std::string> success_file;      // Written to a partition once it is committed.
  std::optional<PartitionTime> partition_time;  // Without it, the delay counts from a partition's first row.
  Millis commit_delay = 0ms;
};

}  // namespace millrace::connectors
