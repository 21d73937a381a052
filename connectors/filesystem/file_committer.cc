#include <algorithm>
#include <map>

#include "connectors/filesystem/compaction.h"
#include "connectors/filesystem/file_connector.h"
#include "connectors/filesystem/paths.h"
#include "connectors/filesystem/pieces.h"
#include "connectors/filesystem/publication.h"
#include "connectors/support/stored_state.h"
#include "io/mount_guard.h"

namespace millrace::connectors {
namespace {

std::vector<Publication> SealedIn(const std::vector<pb::FileSinkState>& states) {
  std::vector<Publication> sealed;
  sealed.reserve(states.size());
  for (const pb::FileSinkState& state : states) sealed.push_back(FromProto(state.sealed()));
  return sealed;
}

class FileCommitter final : public SinkCommitter {
 public:
  FileCommitter(const FileTable& table, const TableWrite& write, const ConnectorContext& context)
      : table_(table),
        overwrite_(write.overwrite),
        mark_(MarkPath(table.path, context)),
        unguarded_(*context.files),
        files_(unguarded_, table.path, mark_),
        names_(context),
        compactor_(table.format, table.merges_at_once, context.memory_bytes) {}

  // The job's other INSERTs may yet fail, or be reading the files that an overwrite removes.
  std::optional<std::string> Postpone(const std::string& snapshot) const override {
    if (!overwrite_) return std::nullopt;
    pb::ConnectorSnapshot postponed = LoadSnapshot(snapshot, pb::ConnectorSnapshot::kFileSink);
    if (!postponed.file_sink().has_ended()) return std::nullopt;
    postponed.mutable_file_sink()->set_has_ended(false);
    return StoreSnapshot(std::move(postponed));
  }

  void Commit(CheckpointId, ConnectorState state) override { PublishSealed(LoadFileSinkStates(state), files_); }

  void Recover(ConnectorState state) override {
    std::map<std::string, std::vector<pb::FileSinkState>> by_mark;
    Publication unsealed;
    for (pb::FileSinkState& each : LoadFileSinkStates(state)) {
      unsealed.Add(FromProto(each.unsealed()));
      by_mark[each.mark()].push_back(std::move(each));
    }
    // A job that an earlier release has stored has no mark yet.
    if (!by_mark.contains(mark_)) MakeMark(unguarded_, mark_);
    for (const auto& [mark, states] : by_mark) {
      // Another job's mark may have gone with its checkpoints, but then its files can be seen to be in place.
      const bool needs_mark = mark == mark_ || (!mark.empty() && !AreInPlace(states));
      MountGuard files(unguarded_, needs_mark ? std::string(FolderOf(mark)) : "", mark);
      PublishAll(states, files);
    }
    const size_t depth = table_.partition_columns.size();
    RemoveEarlierDrafts(files_, table_.path, depth, names_, unsealed);
    // A job that has failed or was killed has had no chance to remove the drafts that it began after its checkpoint.
    for (const auto& [mark, states] : by_mark) {
      if (mark == mark_ || FolderOf(mark) != table_.path) continue;
      RemoveEarlierDrafts(files_, table_.path, depth, PartNames::OfMark(mark), unsealed);
    }
  }

  void CleanUp() override {
    if (files_.is_active()) unguarded_.Remove(mark_);
  }

 private:
  bool AreInPlace(const std::vector<pb::FileSinkState>& states) const {
    const std::map<std::string, std::string> merged_paths = MergedPaths(SealedIn(states));
    const auto is_in_place = [&](const std::string& path) {
      const auto merged = merged_paths.find(path);
      return unguarded_.Stat(path) || (merged != merged_paths.end() && unguarded_.Stat(merged->second));
    };
    return std::ranges::all_of(states, [&](const pb::FileSinkState& state) {
      return std::ranges::all_of(state.sealed().parts(), is_in_place) &&
             std::ranges::all_of(state.open_files(), is_in_place, &pb::FileSinkState::OpenFile::path);
    });
  }

  void PublishSealed(const std::vector<pb::FileSinkState>& states, FileSystem& files) {
    Publish(compactor_.Merge(SealedIn(states), files, names_), files, names_);
  }

  // Also the files that were open, as far as the checkpoint holds them.
  void PublishAll(const std::vector<pb::FileSinkState>& states, FileSystem& files) {
    PublishSealed(states, files);
    for (const pb::FileSinkState& state : states) {
      for (const pb::FileSinkState::OpenFile& file : state.open_files()) {
        if (IsInObjectStore(file.path())) {
          PublishPieces(files, file.path(), file.size());
        } else {
          PublishPrefix(files, file.path(), file.size(), names_);
        }
        // The job that wrote such a savepoint may be running still, and will publish the whole draft over this prefix.
        if (!file.may_be_in_use()) files.Remove(DraftPath(file.path()));
      }
    }
  }

  const FileTable table_;
  const bool overwrite_;
  const std::string mark_;
  FileSystem& unguarded_;
  MountGuard files_;
  PartNames names_;
  const Compactor compactor_;
};

}  // namespace

std::unique_ptr<SinkCommitter> FileTableSink::OpenCommitter(const TableWrite& write,
                                                            const ConnectorContext& context) const {
  return std::make_unique<FileCommitter>(table_, write, context);
}

}  // namespace millrace::connectors
