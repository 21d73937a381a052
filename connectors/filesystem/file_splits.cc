#include "connectors/filesystem/file_splits.h"

#include <algorithm>

#include "connectors/formats/input_file.h"
#include "connectors/support/stored_state.h"

namespace millrace::connectors {

FileSourcePosition FileSourcePosition::Load(ConnectorState state) {
  FileSourcePosition position;
  const auto add = [&](const pb::FileSourceState& files) {
    for (const FileSplit& split : files.files()) {
      if (split.is_finished()) {
        position.seen.push_back(split.path());
      } else {
        position.unfinished.push_back(split);
      }
    }
  };
  for (const std::string& bytes : state) {
    pb::FileSourceCoordinatorState coordinator;
    if (!LoadOwnState(LoadSnapshot(bytes), coordinator)) {
      add(LoadSnapshot(bytes, pb::ConnectorSnapshot::kFileSource).file_source());
      continue;
    }
    add(coordinator.waiting());
    position.seen.insert(position.seen.end(), coordinator.seen().begin(), coordinator.seen().end());
    position.pruned_folders.assign(coordinator.pruned_folders().begin(), coordinator.pruned_folders().end());
  }
  std::ranges::stable_sort(position.unfinished, {}, &FileSplit::order);
  return position;
}

pb::FileSourceState::Origin OriginOf(const FileTable& table) {
  pb::FileSourceState::Origin origin;
  origin.set_path(table.path);
  if (table.path_pattern) origin.set_path_pattern(table.path_pattern->text());
  origin.set_format(table.format.name);
  origin.set_is_monitored(table.monitor_interval.has_value());
  return origin;
}

uint32_t ReaderOf(const FileTable& table, const std::string& path, uint64_t order, uint32_t subtasks) {
  // The order of changes matters from one file to the next, too.
  if (table.format.changes != ChangelogMode::kAppend) return 0;
  // The order in which new files are found depends on timing, and their names do not.
  return (table.monitor_interval ? HashBytes(path) : order) % subtasks;
}

uint64_t BytesLeftIn(const FileSplit& split) {
  // An offset into compressed content says nothing of how much of the file has been read.
  const uint64_t read = IsCompressed(split.path()) ? 0 : split.offset();
  return split.size() - std::min(read, split.size());
}

}  // namespace millrace::connectors
