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

std::vector<FileSplit> SplitsOf(const FileTable& table, const FileInfo& file, uint64_t& next_order) {
  const bool is_split = table.format.IsColumnar() && file.size > table.split_bytes;
  std::vector<FileSplit> splits(is_split ? (file.size + table.split_bytes - 1) / table.split_bytes : 1);
  for (size_t part = 0; part < splits.size(); ++part) {
    FileSplit& split = splits[part];
    split.set_path(file.path);
    split.set_size(file.size);
    split.set_modified_millis(file.modified.millis());
    split.set_order(next_order++);
    split.set_part_bytes(is_split ? table.split_bytes : 0);
    split.set_part(part);
  }
  return splits;
}

columnar::FilePart PartOf(const FileSplit& split) {
  const uint64_t begin = split.part() * split.part_bytes();
  const bool is_last = split.part_bytes() == 0 || begin + split.part_bytes() >= split.size();
  return {.path = split.path(), .begin = begin, .end = is_last ? UINT64_MAX : begin + split.part_bytes()};
}

uint32_t ReaderOf(const FileTable& table, const FileSplit& split, uint32_t subtasks) {
  // The order of changes matters from one file to the next, too.
  if (table.format.changes != ChangelogMode::kAppend) return 0;
  // The order in which new files are found depends on timing, and their names do not.
  return (table.monitor_interval ? HashBytes(split.path()) + split.part() : split.order()) % subtasks;
}

uint64_t BytesLeftIn(const FileSplit& split) {
  // An offset into compressed content says nothing of how much of the file has been read.
  const uint64_t read = IsCompressed(split.path()) ? 0 : split.offset();
  const columnar::FilePart part = PartOf(split);
  const uint64_t end = std::min(part.end, split.size());
  return end - std::min(std::max(read, part.begin), end);
}

}  // namespace millrace::connectors
