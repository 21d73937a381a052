#pragma once

#include <span>
#include <string>
#include <vector>

#include "connectors/filesystem/part_files.h"
#include "proto/connector_state.pb.h"

namespace millrace::connectors {

// As pb::FileSinkState::MergeablePart.
struct MergeablePart {
  std::string path;
  uint64_t size = 0;
  uint64_t target_size = 0;
  uint64_t layout = 0;
};

// What a file sink does once a checkpoint is complete. Doing it again, after a crash, is harmless.
struct Publication {
  std::vector<std::string> parts;        // The paths that drafts are renamed to, in order.
  std::vector<std::string> overwritten;  // Folders from which the files of other jobs are then removed.
  // How the names of this job's files begin, and those of the jobs that it was restored from.
  std::vector<std::string> own_prefixes;
  std::vector<std::string> markers;      // Success files, which are written last.
  std::vector<MergeablePart> mergeable;  // The parts that a Compactor looks at before they are published.
  std::vector<std::string> pieced;       // The parts whose pieces are removed once they are published.

  void Add(const Publication& later);
};

pb::FileSinkState::Publication ToProto(const Publication& publication);
Publication FromProto(const pb::FileSinkState::Publication& stored);

// A sink's snapshots. If all of its writers have ended, what they have left unsealed is sealed in the result.
std::vector<pb::FileSinkState> LoadFileSinkStates(ConnectorState state);

// The parts of each publication appear in order. No old file is removed, and no success file written, until the parts
// of all of them are in place.
void Publish(std::span<const Publication> publications, FileSystem& files, const PartNames& names);

// Removes the drafts that earlier attempts left, but for those that `kept` is still to publish.
void RemoveEarlierDrafts(FileSystem& files, const std::string& folder, size_t partition_depth, const PartNames& names,
                         const Publication& kept);

}  // namespace millrace::connectors
