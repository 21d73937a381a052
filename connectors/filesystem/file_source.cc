#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "connectors/filesystem/file_connector.h"
#include "connectors/filesystem/file_splits.h"
#include "connectors/filesystem/partition_filter.h"
#include "connectors/formats/cdc/event_marks.h"
#include "connectors/formats/file_codec.h"
#include "connectors/support/bad_records.h"
#include "connectors/support/fields.h"
#include "connectors/support/reader_support.h"
#include "connectors/support/stored_state.h"
#include "core/check.h"
#include "core/time/datetime.h"
#include "core/time/wakeable.h"
#include "io/confinement.h"

namespace millrace::connectors {
namespace {

// With fewer files than this at hand, a reader asks for more.
constexpr size_t kFewFiles = 64;

class FileSource final : public SourceReader {
 public:
  FileSource(const FileTable& table, const TableScan& scan, const ConnectorContext& context, ConnectorState state)
      : table_(table),
        scan_(scan),
        files_(*context.files),
        subtask_(context.subtask),
        zone_(context.zone),
        ask_(context.send_to_coordinator),
        bad_records_(table.bad_records, context),
        projection_{.max_record_bytes = context.max_record_bytes, .stops_when_full = true},
        rows_wanted_(scan.limit.value_or(UINT64_MAX)) {
    for (const Field& column : scan.columns) {
      if (!FindField(table.partition_fields, column.name)) projection_.columns.push_back(column);
    }
    for (const Field& key : scan.metadata) {
      if (cdc::IsMark(key.name)) projection_.metadata.push_back(key);
    }
    ForeseeFiles(FileSourcePosition::Load(state));
  }

  SourceBatch Poll(size_t max_rows, Millis max_wait) override {
    if (!has_asked_ && waiting_.size() < kFewFiles && (files_to_come_ > 0 || table_.monitor_interval)) {
      has_asked_ = true;
      ask_({});
    }
    SourceBatch batch;
    if (waiting_.empty() || IsFinished()) {
      batch.changes = EmptyBatch(scan_);
      if (!IsFinished()) sleep_.Sleep(max_wait);
    } else {
      ReadFront(std::min<uint64_t>(max_rows, rows_wanted_), batch);
      rows_wanted_ -= std::min<uint64_t>(batch.changes.rows, rows_wanted_);
    }
    batch.finished = IsFinished();
    return batch;
  }

  void Wake() override { sleep_.Wake(); }

  void Receive(const std::string& message) override {
    pb::FileAssignment assignment;
    const bool is_valid = assignment.ParseFromString(message);
    CHECK(is_valid, "the coordinator has sent no assignment");
    waiting_.insert(waiting_.end(), assignment.files().begin(), assignment.files().end());
    files_to_come_ = assignment.files_to_come();
    bytes_to_come_ = assignment.bytes_to_come();
    has_asked_ = false;
    has_split_ = true;
  }

  std::vector<SplitStatus> Splits() const override {
    if (!has_split_) return {};
    return {{.finished = IsFinished(), .held_back = waiting_.empty() && files_to_come_ > 0}};
  }

  // At the same parallelism, a subtask gets the same files.
  SplitIdentity IdentityOf(uint32_t) const override {
    return {fmt::format("subtask {} of {}", subtask_.index, subtask_.count)};
  }

  SourceProgress Progress() const override {
    if (table_.monitor_interval) return {};
    uint64_t left = bytes_to_come_;
    for (const FileSplit& split : waiting_) left += BytesLeftIn(split);
    return {.left = IsFinished() ? 0 : left};
  }

  std::string Snapshot(CheckpointId) override {
    bad_records_.Flush();
    pb::ConnectorSnapshot snapshot;
    *snapshot.mutable_file_source()->mutable_origin() = OriginOf(table_);
    snapshot.mutable_file_source()->mutable_files()->Add(waiting_.begin(), waiting_.end());
    return StoreSnapshot(std::move(snapshot));
  }

 private:
  // Works out what the coordinator will send. A reader that has files to come must hold the watermark back from the
  // start, and one that has none must not.
  void ForeseeFiles(const FileSourcePosition& position) {
    PartitionFilter filter(table_, scan_, zone_);
    const auto is_own = [&](const FileSplit& split) {
      return ReaderOf(table_, split, subtask_.count) == subtask_.index && filter.KeepsFile(split.path());
    };
    for (const FileSplit& split : position.unfinished) {
      if (!is_own(split)) continue;
      ++files_to_come_;
      bytes_to_come_ += BytesLeftIn(split);
    }
    has_split_ = files_to_come_ > 0 || std::ranges::any_of(position.seen, [&](const std::string& path) {
                   FileSplit whole;
                   whole.set_path(path);
                   return is_own(whole);
                 });
  }

  bool IsFinished() const {
    return rows_wanted_ == 0 || (waiting_.empty() && files_to_come_ == 0 && !table_.monitor_interval);
  }

  std::unique_ptr<FileDecoder> OpenDecoder(const FileSplit& split) const {
    // The job manager, which has listed the file, does not know which files are this process's own.
    CheckAllowed(split.path(), PathUse::kRead, "this file");
    const FilePosition from{
        .offset = split.offset(), .records = split.records(), .within_block = split.records_within_block()};
    if (table_.format.IsColumnar()) {
      return columnar::MakeColumnarDecoder(table_.format, projection_, scan_, zone_, files_, PartOf(split), from);
    }
    return MakeFileDecoder(table_.format, projection_, InputFile(files_, split.path()), from);
  }

  void ReadFront(size_t max_rows, SourceBatch& batch) {
    FileSplit& split = waiting_.front();
    FileRows rows;
    try {
      if (decoder_ == nullptr) decoder_ = OpenDecoder(split);
      rows = decoder_->Read(max_rows);
      batch.changes = AddFileColumns(std::move(rows.changes), split);
    } catch (const Error& error) {
      throw error.Within(split.path());
    }
    for (const FileRejection& bad : rows.bad) {
      bad_records_.Handle({.source = split.path(), .unit = bad.unit, .position = bad.number, .value = bad.bytes},
                          bad.error);
    }
    batch.bad_records = rows.tolerated + rows.bad.size();
    const FilePosition reached = decoder_->position();
    split.set_offset(reached.offset);
    split.set_records(reached.records);
    split.set_records_within_block(reached.within_block);
    if (!rows.finished) return;
    decoder_.reset();
    waiting_.pop_front();
  }

  // Adds the partition and metadata columns, which have one value for the whole file.
  ChangeBatch AddFileColumns(ChangeBatch changes, const FileSplit& file) const {
    if (table_.partition_fields.empty() && scan_.metadata.empty()) return changes;
    const std::vector<uint32_t> firsts(changes.rows, 0);
    for (size_t i = 0; i < scan_.columns.size(); ++i) {
      if (!FindField(table_.partition_fields, scan_.columns[i].name)) continue;
      changes.columns.insert(changes.columns.begin() + i,
                             Gather(PartitionValue(table_, scan_.columns[i], file.path()), firsts));
    }
    for (size_t i = 0; i < scan_.metadata.size(); ++i) {
      if (cdc::IsMark(scan_.metadata[i].name)) continue;
      changes.columns.insert(changes.columns.begin() + scan_.columns.size() + i,
                             Gather(MetadataValue(scan_.metadata[i], file), firsts));
    }
    return changes;
  }

  static Column MetadataValue(const Field& key, const FileSplit& file) {
    Column value(key.type);
    if (key.name == "file.path") value.AppendBytes(file.path());
    if (key.name == "file.name") value.AppendBytes(FileName(file.path()));
    if (key.name == "file.size") value.Append<int64_t>(static_cast<int64_t>(file.size()));
    if (key.name == "file.modification-time") AppendTimestamp(Timestamp::FromMillis(file.modified_millis()), value);
    return value;
  }

  const FileTable table_;
  const TableScan scan_;
  FileSystem& files_;
  const Subtask subtask_;
  const TimeZone zone_;
  const std::function<void(std::string)> ask_;
  BadRecords bad_records_;
  Projection projection_;
  uint64_t rows_wanted_;
  std::deque<FileSplit> waiting_;
  std::unique_ptr<FileDecoder> decoder_;  // Reads the first file that waits.
  uint64_t files_to_come_ = 0;            // As far as is known, the coordinator has these for this reader.
  uint64_t bytes_to_come_ = 0;
  bool has_asked_ = false;
  bool has_split_ = false;  // All of a subtask's files are one split, with one watermark.

  Wakeable sleep_;
};

}  // namespace

std::unique_ptr<SourceReader> FileTableSource::OpenReader(const TableScan& scan, const ConnectorContext& context,
                                                          ConnectorState state) const {
  return std::make_unique<FileSource>(table_, scan, context, state);
}

}  // namespace millrace::connectors
