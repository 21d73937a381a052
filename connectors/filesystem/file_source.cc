#include "connectors/filesystem/file_source.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <unordered_set>

#include "connectors/filesystem/paths.h"
#include "connectors/formats/cdc/event_marks.h"
#include "connectors/formats/file_codec.h"
#include "connectors/formats/scalar_text.h"
#include "connectors/support/bad_records.h"
#include "connectors/support/fields.h"
#include "connectors/support/reader_support.h"
#include "connectors/support/stored_state.h"
#include "core/log.h"
#include "core/time/datetime.h"
#include "io/confinement.h"

namespace millrace::connectors {
namespace {

struct FileSplit {
  FileInfo file;
  uint64_t order = 0;  // Files are read in this order, and a list that is read once is dealt out by it.
  bool finished = false;
  FilePosition position;
};

// With no files yet.
pb::ConnectorSnapshot BeginSnapshot(const FileTable& table) {
  pb::ConnectorSnapshot snapshot;
  pb::FileSourceState::Origin& origin = *snapshot.mutable_file_source()->mutable_origin();
  origin.set_path(table.path);
  if (table.path_pattern) origin.set_path_pattern(table.path_pattern->text());
  origin.set_format(table.format.name);
  origin.set_is_monitored(table.monitor_interval.has_value());
  return snapshot;
}

void Store(const FileSplit& split, pb::ConnectorSnapshot& snapshot) {
  pb::FileSourceState::File& file = *snapshot.mutable_file_source()->add_files();
  file.set_path(split.file.path);
  file.set_size(split.file.size);
  file.set_modified_millis(split.file.modified);
  file.set_order(split.order);
  file.set_is_finished(split.finished);
  file.set_offset(split.position.offset);
  file.set_records(split.position.records);
  file.set_records_within_block(split.position.within_block);
}

std::vector<FileSplit> Load(ConnectorState state) {
  std::vector<FileSplit> splits;
  for (const std::string& bytes : state) {
    const pb::ConnectorSnapshot snapshot = LoadSnapshot(bytes, pb::ConnectorSnapshot::kFileSource);
    for (const pb::FileSourceState::File& file : snapshot.file_source().files()) {
      splits.push_back(
          {.file = {.path = file.path(), .size = file.size(), .modified = file.modified_millis()},
           .order = file.order(),
           .finished = file.is_finished(),
           .position = {
               .offset = file.offset(), .records = file.records(), .within_block = file.records_within_block()}});
    }
  }
  std::stable_sort(splits.begin(), splits.end(), [](const auto& a, const auto& b) { return a.order < b.order; });
  return splits;
}

std::vector<FileInfo> ListTable(const FileTable& table, FileSystem& files) {
  const std::optional<FileInfo> root = files.Stat(table.path);
  if (!root) {
    const bool has_wildcard = table.path.find_first_of("*?") != std::string::npos;
    throw Error(Fault::kEnvironment, fmt::format("there is no file or folder {}", table.path),
                has_wildcard ? "a path takes no wildcards: name the folder, and set 'source.path.regex-pattern'" : "");
  }
  std::vector<FileInfo> found = ListDataFiles(files, *root);
  std::erase_if(found, [&](const FileInfo& file) {
    return (table.path_pattern && !table.path_pattern->Matches(file.path)) ||
           std::any_of(table.partition_fields.begin(), table.partition_fields.end(),
                       [&](const Field& column) { return !FindPartitionText(file.path, column.name); });
  });
  return found;
}

class FileSource final : public SourceReader {
 public:
  FileSource(const FileTable& table, const TableScan& scan, const ConnectorContext& context, ConnectorState state)
      : table_(table),
        scan_(scan),
        files_(*context.files),
        subtask_(context.subtask),
        bad_records_(table.bad_records, context) {
    for (const Field& column : scan.columns) {
      if (!FindField(table.partition_fields, column.name)) projection_.columns.push_back(column);
    }
    for (const Field& key : scan.metadata) {
      if (cdc::IsMark(key.name)) projection_.metadata.push_back(key);
    }
    for (FileSplit& split : Load(state)) {
      next_order_ = split.order + 1;
      Adopt(std::move(split));
    }
  }

  SourceBatch Poll(size_t max_rows, Millis max_wait) override {
    if (waiting_.empty() && table_.monitor_interval) Discover(max_wait);
    SourceBatch batch;
    if (waiting_.empty()) {
      batch.changes = EmptyBatch(scan_);
    } else {
      ReadFront(max_rows, batch);
    }
    batch.finished = waiting_.empty() && !table_.monitor_interval;
    return batch;
  }

  std::vector<SplitStatus> Splits() const override {
    if (!has_had_files_) return {};
    return {{.finished = waiting_.empty() && !table_.monitor_interval}};
  }

  // At the same parallelism, a subtask gets the same files.
  SplitIdentity IdentityOf(uint32_t) const override {
    return {fmt::format("subtask {} of {}", subtask_.index, subtask_.count)};
  }

  SourceProgress Progress() const override {
    if (table_.monitor_interval) return {};
    uint64_t left = 0;
    for (const FileSplit& split : waiting_) {
      // An offset into compressed content says nothing of how much of the file has been read.
      const uint64_t read = IsCompressed(split.file.path) ? 0 : split.position.offset;
      left += split.file.size - std::min<uint64_t>(read, split.file.size);
    }
    return {.left = left};
  }

  std::string Snapshot(CheckpointId) override {
    bad_records_.Flush();
    pb::ConnectorSnapshot out = BeginSnapshot(table_);
    for (const FileSplit& split : waiting_) Store(split, out);
    for (const std::string& path : finished_) Store({.file = {.path = path}, .finished = true}, out);
    return StoreSnapshot(std::move(out));
  }

 private:
  bool Owns(const FileSplit& split) const {
    // The order of changes matters from one file to the next, too.
    if (table_.format.changes != ChangelogMode::kAppend) return subtask_.index == 0;
    // Subtasks find a new file at different times, and can agree only on its name.
    const uint64_t lot = table_.monitor_interval ? HashBytes(split.file.path) : split.order;
    return lot % subtask_.count == subtask_.index;
  }

  void Adopt(FileSplit split) {
    if (!Owns(split)) return;
    has_had_files_ = true;
    if (split.finished) {
      finished_.insert(std::move(split.file.path));
    } else {
      waiting_.push_back(std::move(split));
    }
  }

  void Discover(Millis max_wait) {
    if (const Millis wait = next_listing_ - SteadyMillis(); wait > 0) return Pause(std::min(wait, max_wait));
    for (FileInfo& file : ListTable(table_, files_)) {
      if (!finished_.contains(file.path)) Adopt({.file = std::move(file), .order = next_order_++});
    }
    next_listing_ = SteadyMillis() + *table_.monitor_interval;
  }

  void ReadFront(size_t max_rows, SourceBatch& batch) {
    FileSplit& split = waiting_.front();
    FileRows rows;
    try {
      if (decoder_ == nullptr) {
        // The job manager, which may have listed the file, does not know which files are this process's own.
        CheckAllowed(split.file.path, PathUse::kRead, "this file");
        decoder_ = MakeFileDecoder(table_.format, projection_, InputFile(files_, split.file.path), split.position);
      }
      rows = decoder_->Read(max_rows);
      batch.changes = AddFileColumns(std::move(rows.changes), split.file);
    } catch (const Error& error) {
      throw error.Within(split.file.path);
    }
    for (const FileRejection& bad : rows.bad) {
      bad_records_.Handle({.source = split.file.path, .unit = bad.unit, .position = bad.number, .value = bad.bytes},
                          bad.error);
    }
    batch.bad_records = rows.tolerated + rows.bad.size();
    split.position = decoder_->position();
    if (!rows.finished) return;
    decoder_.reset();
    if (table_.monitor_interval) finished_.insert(split.file.path);
    waiting_.pop_front();
  }

  // Adds the partition and metadata columns, which have one value for the whole file.
  ChangeBatch AddFileColumns(ChangeBatch changes, const FileInfo& file) const {
    if (table_.partition_fields.empty() && scan_.metadata.empty()) return changes;
    const std::vector<uint32_t> firsts(changes.rows, 0);
    for (size_t i = 0; i < scan_.columns.size(); ++i) {
      if (!FindField(table_.partition_fields, scan_.columns[i].name)) continue;
      changes.columns.insert(changes.columns.begin() + i, Gather(PartitionValue(scan_.columns[i], file), firsts));
    }
    for (size_t i = 0; i < scan_.metadata.size(); ++i) {
      if (cdc::IsMark(scan_.metadata[i].name)) continue;
      changes.columns.insert(changes.columns.begin() + scan_.columns.size() + i,
                             Gather(MetadataValue(scan_.metadata[i], file), firsts));
    }
    return changes;
  }

  Column PartitionValue(const Field& column, const FileInfo& file) const {
    const std::string text = FindPartitionText(file.path, column.name).value_or(table_.default_partition);
    Column value(column.type);
    if (text == table_.default_partition) {
      value.AppendNull();
    } else if (!AppendParsed(text, value)) {
      throw NotAValue(text, column.type, column.name);
    }
    return value;
  }

  static Column MetadataValue(const Field& key, const FileInfo& file) {
    Column value(key.type);
    if (key.name == "file.path") value.AppendBytes(file.path);
    if (key.name == "file.name") value.AppendBytes(FileName(file.path));
    if (key.name == "file.size") value.Append<int64_t>(static_cast<int64_t>(file.size));
    if (key.name == "file.modification-time") AppendTimestamp(Timestamp::FromMillis(file.modified), value);
    return value;
  }

  const FileTable table_;
  const TableScan scan_;
  FileSystem& files_;
  const Subtask subtask_;
  BadRecords bad_records_;
  Projection projection_;
  std::deque<FileSplit> waiting_;
  std::unique_ptr<FileDecoder> decoder_;      // Of the first file that waits.
  std::unordered_set<std::string> finished_;  // Kept only while watching for new files.
  bool has_had_files_ = false;
  uint64_t next_order_ = 0;
  Millis next_listing_ = 0;
};

}  // namespace

std::string Prepare(const FileTable& table, const TableScan&, const ConnectorContext& context) {
  pb::ConnectorSnapshot out = BeginSnapshot(table);
  uint64_t order = 0;
  BadRecords::Check(table.bad_records, context);
  for (FileInfo& file : ListTable(table, *context.files)) Store({.file = std::move(file), .order = order++}, out);
  if (order == 0 && !table.monitor_interval) log::Warning("{} holds no file that belongs to the table", table.path);
  return StoreSnapshot(std::move(out));
}

std::unique_ptr<SourceReader> Open(const FileTable& table, const TableScan& scan, const ConnectorContext& context,
                                   ConnectorState state) {
  return std::make_unique<FileSource>(table, scan, context, state);
}

std::string Misfit(const FileTable& table, const TableScan&, const pb::ConnectorSnapshot& snapshot) {
  if (!snapshot.has_file_source()) return OfAnotherConnector(snapshot);
  const pb::FileSourceState& saved = snapshot.file_source();
  if (!saved.has_origin()) {
    const std::string folder = table.path.ends_with('/') ? table.path : table.path + "/";
    for (const pb::FileSourceState::File& file : saved.files()) {
      if (file.path() != table.path && !file.path().starts_with(folder)) {
        return fmt::format("it is in {}, and the table now reads {}", file.path(), table.path);
      }
    }
    return {};
  }
  const pb::FileSourceState::Origin& was = saved.origin();
  const pb::FileSourceState::Origin now = BeginSnapshot(table).file_source().origin();
  if (was.path() != now.path()) return fmt::format("it is in {}, and the table now reads {}", was.path(), now.path());
  if (was.path_pattern() != now.path_pattern()) return "'source.path.regex-pattern' has changed";
  if (was.format() != now.format()) return fmt::format("the format was {} and is now {}", was.format(), now.format());
  // A list that is read once forgets the files that are done, and takes no new ones.
  if (was.is_monitored() != now.is_monitored()) {
    return fmt::format("'source.monitor-interval' has been {}", now.is_monitored() ? "added" : "removed");
  }
  return {};
}

}  // namespace millrace::connectors
