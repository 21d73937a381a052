#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "connectors/filesystem/compaction.h"
#include "connectors/filesystem/file_connector.h"
#include "connectors/filesystem/paths.h"
#include "connectors/filesystem/publication.h"
#include "connectors/support/stored_state.h"
#include "core/data/row_encoding.h"
#include "functions/casts/to_text.h"
#include "io/confinement.h"
#include "io/mount_guard.h"

namespace millrace::connectors {
namespace {

constexpr size_t kMostOpenDrafts = 128;

// Rows go to hidden drafts. A snapshot lists those that it has closed, and the committer renames them. Of a draft that
// stays open it holds the length, and a restore or the end of the job publishes that much.
class FileSink final : public SinkWriter {
 public:
  FileSink(const FileTable& table, const TableWrite& write, const ConnectorContext& context, ConnectorState state)
      : table_(table),
        overwrite_(write.overwrite),
        memory_bytes_(std::max(context.memory_bytes, context.max_record_bytes / 2)),
        mark_(MarkPath(table.path, context)),
        files_(*context.files, table.path, mark_),
        names_(context) {
    if (table.merged_bytes) names_.SortAfter(CheckpointId());
    if (context.subtask.index != 0) return;
    for (const pb::FileSinkState& each : LoadFileSinkStates(state)) Restore(each);
    if (overwrite_ && table.partition_columns.empty()) uncommitted_.try_emplace(table.path);
    if (overwrite_ && std::ranges::count(unsealed_.own_prefixes, names_.job_prefix()) == 0) {
      unsealed_.own_prefixes.push_back(names_.job_prefix());
    }
  }

  void Write(const ChangeBatch& batch) override {
    if (batch.rows == 0) return;
    const ChangeBatch content{.columns = batch.Select(table_.file_columns), .rows = batch.rows, .kinds = batch.kinds};
    if (table_.partition_columns.empty()) return WriteTo(table_.path, content);
    for (const std::vector<uint32_t>& rows : GroupByPartition(batch)) {
      WriteTo(FolderOfRow(batch, rows.front()), rows.size() == batch.rows ? content : content.Gather(rows));
    }
  }

  void AdvanceTime(Watermark watermark) override { watermark_ = watermark; }
  void EndOfInput() override { input_ended_ = true; }

  void CloseOutput() override {
    while (!open_.empty()) Close(open_.begin());
    was_closed_ = true;
  }

  std::string Snapshot(CheckpointId id) override {
    const bool publishes = !overwrite_ || input_ended_;
    if (publishes) CommitDuePartitions();
    for (auto file = open_.begin(); file != open_.end();) {
      const auto current = file++;
      PartWriter& writer = *current->second.writer;
      if (IsDue(current->second) || (!writer.has_draft() && drafted_.size() >= kMostOpenDrafts) || !writer.Sync()) {
        Close(current);
      } else {
        Recount(current);
      }
    }
    if (table_.merged_bytes) names_.SortAfter(id);
    // A job that ends in the middle of overwriting must not wait for its drafts, which only a restore can publish.
    CheckpointId covered = std::exchange(was_closed_, false) || publishes ? id : CheckpointId();
    for (auto& [folder, file] : open_) {
      if (!file.first_checkpoint) file.first_checkpoint = id;
      covered = std::min(covered, file.first_checkpoint->Previous());
    }
    covered_[id] = covered;
    pb::ConnectorSnapshot snapshot;
    pb::FileSinkState& state = *snapshot.mutable_file_sink();
    state.set_mark(mark_);
    state.set_has_ended(input_ended_);
    // Old files stay until every subtask has written its new ones, since the job may yet fail, or be reading them.
    if (!overwrite_) *state.mutable_sealed() = ToProto(std::exchange(unsealed_, {}));
    *state.mutable_unsealed() = ToProto(unsealed_);
    for (const auto& [folder, file] : open_) {
      pb::FileSinkState::OpenFile& stored = *state.add_open_files();
      stored.set_path(file.writer->path());
      stored.set_size(file.writer->size());
    }
    for (const auto& [folder, since] : uncommitted_) {
      pb::FileSinkState::UncommittedPartition& stored = *state.add_uncommitted();
      stored.set_folder(folder);
      stored.set_since_millis(since);
    }
    return StoreSnapshot(std::move(snapshot));
  }

  void CheckpointComplete(CheckpointId id) override {
    while (!covered_.empty() && covered_.begin()->first <= id) {
      published_ = covered_.begin()->second;
      covered_.erase(covered_.begin());
    }
  }

  CheckpointId PublishedThrough(CheckpointId) override { return published_; }

 private:
  struct OpenFile {
    std::unique_ptr<PartWriter> writer;
    uint64_t last_use = 0;
    SteadyTime opened = SteadyTime::Now();
    SteadyTime written;
    std::optional<CheckpointId> first_checkpoint;  // The first checkpoint that covers rows of this file.
    size_t held_bytes = 0;                         // Its share of the sink's total.
  };
  using OpenFiles = std::map<std::string, OpenFile>;

  void Restore(const pb::FileSinkState& state) {
    for (const std::string& path : state.unsealed().parts()) RequireUnpublishedPart(path);
    unsealed_.Add(FromProto(state.unsealed()));
    for (const auto& partition : state.uncommitted()) uncommitted_[partition.folder()] = partition.since_millis();
  }

  // The job that wrote a savepoint may have gone on to publish the part.
  void RequireUnpublishedPart(const std::string& path) {
    CheckAllowed(path, PathUse::kWrite);
    if (files_.Stat(DraftPath(path)) || files_.Stat(path)) return;
    throw Error(Fault::kEnvironment,
                fmt::format("{} holds output that has not been published, and is gone", DraftPath(path)),
                "put the folder back as it was, or run the INSERT OVERWRITE from its beginning");
  }

  std::vector<std::vector<uint32_t>> GroupByPartition(const ChangeBatch& batch) {
    EncodeKeys(batch.Select(table_.partition_columns), batch.rows, keys_);
    std::map<std::string_view, size_t> places;
    std::vector<std::vector<uint32_t>> groups;
    for (uint32_t row = 0; row < batch.rows; ++row) {
      const auto [place, added] = places.try_emplace(keys_[row], groups.size());
      if (added) groups.emplace_back();
      groups[place->second].push_back(row);
    }
    return groups;
  }

  std::string FolderOfRow(const ChangeBatch& batch, size_t row) const {
    std::string folder = table_.path;
    for (size_t i = 0; i < table_.partition_columns.size(); ++i) {
      const Field& field = table_.partition_fields[i];
      const Column& column = *batch.columns[table_.partition_columns[i]];
      Buffer text;
      if (!column.IsNull(row)) functions::AppendScalarText(column, row, field.type, {}, text);
      folder += fmt::format("/{}={}", EscapePartitionText(field.name),
                            EscapePartitionText(text.size() > 0 ? text.view() : table_.default_partition));
    }
    return folder;
  }

  void WriteTo(const std::string& folder, const ChangeBatch& content) {
    auto file = open_.find(folder);
    if (file == open_.end()) {
      const std::string path = fmt::format("{}/{}", folder, names_.Next());
      auto writer = std::make_unique<PartWriter>(files_, path, table_.format, memory_bytes_, LifetimeOfFiles());
      // A folder that cannot be written is then reported at its first row, and not at the next checkpoint.
      if (drafted_.size() < kMostOpenDrafts / 2) writer->MakeDraft();
      file = open_.emplace(folder, OpenFile{std::move(writer)}).first;
      if (overwrite_ || table_.success_file) {
        uncommitted_.try_emplace(folder,
                                 table_.partition_time ? table_.partition_time->Of(folder) : WallTime::Now().millis());
      }
    }
    file->second.last_use = ++uses_;
    file->second.written = SteadyTime::Now();
    file->second.writer->Write(content);
    Recount(file);
    if (file->second.writer->size() >= table_.roll_bytes) Close(file);
    LimitDrafts();
    if (held_bytes_ > memory_bytes_) ReleaseMemory();
  }

  PartWriter::Lifetime LifetimeOfFiles() const {
    const bool stay_open = !overwrite_ && table_.roll_age > 0ms && table_.roll_silence > 0ms;
    return stay_open ? PartWriter::Lifetime::kManyCheckpoints : PartWriter::Lifetime::kOneCheckpoint;
  }

  void Recount(OpenFiles::iterator entry) {
    auto& [folder, file] = *entry;
    held_bytes_ += file.writer->HeldBytes() - file.held_bytes;
    file.held_bytes = file.writer->HeldBytes();
    if (file.writer->has_draft()) drafted_.insert(folder);
  }

  void LimitDrafts() {
    if (drafted_.size() <= kMostOpenDrafts) return;
    const auto last_use = [&](const std::string& folder) { return open_.at(folder).last_use; };
    Close(open_.find(*std::ranges::min_element(drafted_, {}, last_use)));
  }

  // The files that hold the most write it out. One that cannot is closed, unless it is the only one.
  void ReleaseMemory() {
    std::vector<std::pair<size_t, std::string>> holders;
    for (const auto& [folder, file] : open_) holders.emplace_back(file.held_bytes, folder);
    std::ranges::sort(holders, std::greater());
    for (const auto& [held_bytes, folder] : holders) {
      if (held_bytes_ <= memory_bytes_ / 4 * 3) return;
      const auto file = open_.find(folder);
      if (file == open_.end()) continue;
      file->second.writer->Spill();
      Recount(file);
      if (file->second.held_bytes > held_bytes / 2 && open_.size() > 1) Close(file);
      LimitDrafts();
    }
  }

  bool IsDue(const OpenFile& file) const {
    const SteadyTime now = SteadyTime::Now();
    return input_ended_ || overwrite_ || now - file.opened >= table_.roll_age ||
           now - file.written >= table_.roll_silence;
  }

  void Close(OpenFiles::iterator file) {
    PartWriter& writer = *file->second.writer;
    writer.Close();
    unsealed_.parts.push_back(writer.path());
    if (writer.has_pieces()) unsealed_.pieced.push_back(writer.path());
    if (table_.merged_bytes) {
      unsealed_.mergeable.push_back({writer.path(), writer.size(), *table_.merged_bytes, LayoutOf(table_.format)});
    }
    held_bytes_ -= file->second.held_bytes;
    drafted_.erase(file->first);
    open_.erase(file);
  }

  void CommitDuePartitions() {
    const WallTime now = WallTime::Now();
    std::erase_if(uncommitted_, [&](const auto& partition) {
      const auto& [folder, since] = partition;
      const int64_t due = since + table_.commit_delay.count();
      if (!input_ended_ && (table_.partition_time ? watermark_ <= due : now < WallTime(due))) return false;
      if (const auto file = open_.find(folder); file != open_.end()) Close(file);
      if (overwrite_) unsealed_.overwritten.push_back(folder);
      if (table_.success_file) unsealed_.markers.push_back(fmt::format("{}/{}", folder, *table_.success_file));
      return true;
    });
  }

  const FileTable table_;
  const bool overwrite_;
  const size_t memory_bytes_;
  const std::string mark_;
  MountGuard files_;
  PartNames names_;
  OpenFiles open_;  // By folder.
  uint64_t uses_ = 0;
  size_t held_bytes_ = 0;
  std::set<std::string> drafted_;  // The folders whose open file has a draft.
  Publication unsealed_;           // Not yet tied to a checkpoint. When overwriting, all that has been closed.
  // For each checkpoint that has yet to complete, the last one of which no rows are then left in an open file.
  std::map<CheckpointId, CheckpointId> covered_;
  CheckpointId published_;
  bool was_closed_ = false;  // CloseOutput has come since the last snapshot.
  // Folders that await a commit, each with the time from which its delay counts.
  std::map<std::string, int64_t> uncommitted_;
  Watermark watermark_ = kNoWatermark;
  bool input_ended_ = false;
  EncodedRows keys_;
};

}  // namespace

std::string FileTableSink::Prepare(const TableWrite&, const ConnectorContext& context) const {
  if (const std::optional<FileInfo> found = context.files->Stat(table_.path); found && !found->is_directory) {
    throw Error(Fault::kEnvironment, fmt::format("{} is a file, but a table is written to a folder", table_.path),
                "give 'path' the name of a folder, which need not exist");
  }
  const std::string probe = fmt::format("{}/{}", table_.path, PartNames(context).Next());
  PartWriter(*context.files, probe, table_.format, context.memory_bytes).MakeDraft();
  pb::ConnectorSnapshot snapshot;
  snapshot.mutable_file_sink()->set_mark(MarkPath(table_.path, context));
  snapshot.mutable_file_sink()->set_has_ended(true);  // The saved snapshots beside this one, if any, decide that.
  MakeMark(*context.files, snapshot.file_sink().mark());
  return StoreSnapshot(std::move(snapshot));
}

std::string FileTableSink::Settle(const ConnectorContext&, const std::string& snapshot) const {
  pb::ConnectorSnapshot settled = LoadSnapshot(snapshot, pb::ConnectorSnapshot::kFileSink);
  settled.mutable_file_sink()->clear_sealed();
  settled.mutable_file_sink()->clear_mark();
  return StoreSnapshot(std::move(settled));
}

std::unique_ptr<SinkWriter> FileTableSink::OpenWriter(const TableWrite& write, const ConnectorContext& context,
                                                      ConnectorState state) const {
  return std::make_unique<FileSink>(table_, write, context, state);
}

}  // namespace millrace::connectors
