#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "connectors/filesystem/publication.h"

// Merges the small drafts of one checkpoint before they are published.
//
// The drafts of a folder are taken in the order in which a reader would take them, and neighbours form a group for as
// long as they fit the target size. The groups follow from the checkpoint alone, so every attempt finds the same ones.
// A group of the parts A and B is published in three steps, and the files show which steps have been taken:
//   1. A and B are merged under a name of this attempt's own, which is then renamed to the draft of A-merged.
//   2. The drafts of A and B are removed.
//   3. Publish renames the draft of A-merged, as it does any other.
namespace millrace::connectors {

// For MergeablePart::layout.
uint64_t LayoutOf(const Format& format);

// For each part that shares its group with others, the path of the merged file.
std::map<std::string, std::string> MergedPaths(std::span<const Publication> publications);

class Compactor {
 public:
  // `memory_bytes` is for each of the merges that run at once.
  Compactor(Format format, size_t merges_at_once, size_t memory_bytes)
      : format_(std::move(format)), merges_at_once_(merges_at_once), memory_bytes_(memory_bytes) {}

  // Takes the publications of all subtasks, and does what is left of the first two steps. Returns what is to be
  // published in their place.
  std::vector<Publication> Merge(std::vector<Publication> publications, FileSystem& files, PartNames& names) const;

 private:
  // Returns false if the group's parts must be published as they are.
  bool MergeGroup(std::span<const MergeablePart> group, const std::string& scratch, FileSystem& files) const;
  bool WriteMerged(std::span<const MergeablePart> group, const std::string& scratch, FileSystem& files) const;
  void Recode(std::span<const MergeablePart> group, const std::string& scratch, FileSystem& files) const;

  const Format format_;
  const size_t merges_at_once_;
  const size_t memory_bytes_;
};

}  // namespace millrace::connectors
