#pragma once

#include <string>
#include <vector>

#include "connectors/connector.h"
#include "connectors/filesystem/file_source.pb.h"
#include "connectors/filesystem/file_table.h"
#include "connectors/formats/columnar/columnar.h"

// What the coordinator and the readers of a file source agree on.
namespace millrace::connectors {

// A file or a part of one, and how far it has been read.
using FileSplit = pb::FileSourceState::File;

// The state of a whole source, from the snapshots of its coordinator and its readers, in any released format.
struct FileSourcePosition {
  static FileSourcePosition Load(ConnectorState state);

  std::vector<FileSplit> unfinished;  // In the order in which they are read.
  std::vector<std::string> seen;
  std::vector<std::string> pruned_folders;
};

pb::FileSourceState::Origin OriginOf(const FileTable& table);

// Each takes the next number of the order.
std::vector<FileSplit> SplitsOf(const FileTable& table, const FileInfo& file, uint64_t& next_order);
columnar::FilePart PartOf(const FileSplit& split);

// The subtask that reads a split. It does not depend on which reader asks first, because the files that a subtask reads
// decide its watermark, and so which rows are late.
uint32_t ReaderOf(const FileTable& table, const FileSplit& split, uint32_t subtasks);

uint64_t BytesLeftIn(const FileSplit& split);

}  // namespace millrace::connectors
