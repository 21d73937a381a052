#include "connectors/filesystem/file_table.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "io/storage.h"

namespace millrace::connectors {
namespace {

std::vector<Field> SplitColumns(const TableDefinition& definition, FileTable& table) {
  table.partition_columns = definition.partition_key;
  for (const uint32_t position : table.partition_columns) {
    const Field& column = definition.columns[position];
    if (column.type.IsNested() || column.type.IsVariant() || column.type.IsBitmap()) {
      throw Error(Fault::kQuery, fmt::format("column {} of type {} cannot name a partition",
                                             QuoteIdentifier(column.name), column.type.ToString()));
    }
    table.partition_fields.push_back(column);
  }
  std::vector<Field> in_files;
  for (uint32_t position = 0; position < definition.columns.size(); ++position) {
    if (std::count(table.partition_columns.begin(), table.partition_columns.end(), position) > 0) continue;
    table.file_columns.push_back(position);
    in_files.push_back(definition.columns[position]);
  }
  return in_files;
}

std::string ReadFileName(Options& options, std::string_view key, std::string_view fallback) {
  const std::string name = options.Text(key).value_or(std::string(fallback));
  if (name.empty() || name == "." || name == ".." || name.find('/') != std::string::npos) {
    RejectOption(key, "must be a name, not a path");
  }
  return name;
}

void ReadRolling(Options& options, FileTable& table) {
  table.roll_bytes = options.Bytes("sink.rolling-policy.file-size").value_or(128 << 20);
  if (auto* const columnar = std::get_if<ColumnarOptions>(&table.format.options)) {
    columnar->group_bytes = std::min<size_t>(columnar->group_bytes, table.roll_bytes);  // A file grows by whole groups.
  }
  const std::optional<Millis> age = options.Duration("sink.rolling-policy.rollover-interval");
  const std::optional<Millis> silence = options.Duration("sink.rolling-policy.inactivity-interval");
  const Millis fallback = age || silence ? 30min : 0min;
  table.roll_age = age.value_or(fallback);
  table.roll_silence = silence.value_or(fallback);
  options.Ignore(Role::kSink, "sink.rolling-policy.check-interval", "the age of files is checked at every checkpoint");
  table.shuffles_by_partition = options.Bool("sink.shuffle-by-partition.enable");
}

// Follows ReadRolling, whose size is the default and whose intervals it overrules.
void ReadCompaction(Options& options, FileTable& table) {
  const std::optional<int64_t> size = options.Bytes("compaction.file-size");
  if (size == 0) RejectOption("compaction.file-size", "must be more than 0");
  table.merges_at_once = options.Int("compaction.parallelism", 1, 32'768).value_or(2);
  if (!options.Bool("auto-compaction")) {
    options.Ignore(Role::kSink, "compaction.file-size", "'auto-compaction' is not true");
    options.Ignore(Role::kSink, "compaction.parallelism", "'auto-compaction' is not true");
    return;
  }
  table.merged_bytes = size.value_or(table.roll_bytes);
  table.roll_age = 0ms;
  table.roll_silence = 0ms;
  constexpr std::string_view kWhy = "with 'auto-compaction', every checkpoint closes the files";
  options.Ignore(Role::kSink, "sink.rolling-policy.rollover-interval", kWhy);
  options.Ignore(Role::kSink, "sink.rolling-policy.inactivity-interval", kWhy);
}

void ReadPartitionCommit(Options& options, FileTable& table) {
  const bool writing = options.role() == Role::kSink;
  const std::string name = ReadFileName(options, "sink.partition-commit.success-file.name", "_SUCCESS");
  constexpr std::string_view kPolicy = "sink.partition-commit.policy.kind";
  for (const std::string& policy : SplitList(options.Text(kPolicy).value_or(""), ',')) {
    if (Lowercase(policy) != "success-file" && writing) RefuseValue(kPolicy, policy, "use 'success-file'");
    if (!table.partition_columns.empty()) table.success_file = name;
  }
  table.commit_delay = options.Duration("sink.partition-commit.delay").value_or(0ms);
  const std::string_view trigger = options.Choice("sink.partition-commit.trigger", {"process-time", "partition-time"});
  PartitionTime time = PartitionTime::Read(options, table.partition_fields);
  if (trigger == "partition-time" && table.success_file) table.partition_time = std::move(time);
  for (const std::string_view key : {"sink.partition-commit.policy.class", "partition.time-extractor.class",
                                     "sink.partition-commit.policy.class.parameters"}) {
    options.Refuse(Role::kSink, key, "Millrace does not load Java classes");
  }
}

}  // namespace

FileTable FileTable::Read(const TableDefinition& definition, Options& options) {
  FileTable table;
  table.path = StoragePath(options.DataPath("path"));
  table.format = ReadFileFormat(options, SplitColumns(definition, table));
  table.bad_records = BadRecordOptions::Read(options);
  if (const auto* avro = std::get_if<AvroOptions>(&table.format.options); avro != nullptr && avro->json_encoding) {
    options.Ignore(options.role(), "avro.encoding", "container files are binary");
  }
  table.default_partition = ReadFileName(options, "partition.default-name", "__DEFAULT_PARTITION__");
  table.monitor_interval = options.Duration("source.monitor-interval");
  if (table.monitor_interval == 0ms) RejectOption("source.monitor-interval", "must be longer than 0");
  table.path_pattern = Pattern::FromOption(options, "source.path.regex-pattern");
  table.split_bytes = options.Bytes("source.split-size").value_or(128 << 20);
  if (table.split_bytes < 1 << 10) RejectOption("source.split-size", "must be at least 1 kb");
  options.Ignore(Role::kSource, "source.report-statistics", "the planner uses no statistics");
  ReadRolling(options, table);
  ReadCompaction(options, table);
  ReadPartitionCommit(options, table);
  return table;
}

}  // namespace millrace::connectors
