#pragma once

#include <string>
#include <vector>

#include "connectors/connector.h"
#include "connectors/filesystem/file_source.pb.h"
#include "connectors/filesystem/file_table.h"

// What the coordinator and the readers of a file source agree on.
namespace millrace::connectors {

// A file, and how far it has been read.
using FileSplit = pb::FileSourceState::File;

// The state of a whole source, from the snapshots of its coordinator and its readers, in any released format.
struct FileSourcePosition {
  static FileSourcePosition Load(ConnectorState state);

  std::vector<FileSplit> unfinished;  // In the order in which they are read.
  std::vector<std::string> seen;
  std::vector<std::string> pruned_folders;
};

pb::FileSourceState::Origin OriginOf(const FileTable& table);

// The subtask that reads a file. It does not depend on which reader asks first, because the files that a subtask reads
// decide its watermark, and so which rows are late.
uint32_t ReaderOf(const FileTable& table, const std::string& path, uint64_t order, uint32_t subtasks);

uint64_t BytesLeftIn(const FileSplit& split);

}  // namespace millrace::connectors
