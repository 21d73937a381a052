#include "connectors/filesystem/file_committer.h"

#include "connectors/filesystem/publication.h"
#include "connectors/support/stored_state.h"

namespace millrace::connectors {
namespace {

std::vector<pb::FileSinkState> Load(ConnectorState state) {
  std::vector<pb::FileSinkState> loaded;
  for (const std::string& bytes : state)
    loaded.push_back(LoadSnapshot(bytes, pb::ConnectorSnapshot::kFileSink).file_sink());
  return loaded;
}

std::vector<Publication> SealedIn(const std::vector<pb::FileSinkState>& states) {
  std::vector<Publication> sealed;
  sealed.reserve(states.size());
  for (const pb::FileSinkState& state : states) sealed.push_back(FromProto(state.sealed()));
  return sealed;
}

class FileCommitter final : public SinkCommitter {
 public:
  FileCommitter(const FileTable& table, const ConnectorContext& context)
      : table_(table), files_(*context.files), names_(context) {}

  void Commit(CheckpointId, ConnectorState state) override { Publish(SealedIn(Load(state)), files_, names_); }

  void Recover(ConnectorState state) override {
    const std::vector<pb::FileSinkState> states = Load(state);
    PublishAll(states, files_);
    Publication unsealed;
    for (const pb::FileSinkState& each : states) unsealed.Add(FromProto(each.unsealed()));
    RemoveEarlierDrafts(files_, table_.path, table_.partition_columns.size(), names_, unsealed);
  }

 private:
  // Also the files that were open, as far as the checkpoint holds them.
  void PublishAll(const std::vector<pb::FileSinkState>& states, FileSystem& files) {
    Publish(SealedIn(states), files, names_);
    for (const pb::FileSinkState& state : states) {
      for (const pb::FileSinkState::OpenFile& file : state.open_files()) {
        PublishPrefix(files, file.path(), file.size(), names_);
        // The job that wrote such a savepoint may be running still, and will publish the whole draft over this prefix.
        if (!file.may_be_in_use()) files.Remove(DraftPath(file.path()));
      }
    }
  }

  const FileTable table_;
  FileSystem& files_;
  PartNames names_;
};

}  // namespace

std::unique_ptr<SinkCommitter> OpenFileCommitter(const FileTable& table, const ConnectorContext& context) {
  return std::make_unique<FileCommitter>(table, context);
}

}  // namespace millrace::connectors
