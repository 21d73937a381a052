#include "connectors/filesystem/compaction.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "connectors/filesystem/paths.h"
#include "connectors/formats/columnar/columnar.h"
#include "core/log.h"
#include "core/process/parallel.h"
#include "io/confinement.h"

namespace millrace::connectors {
namespace {

using PartGroup = std::vector<MergeablePart>;

// The groups of each folder follow each other, in order. A part that is merged with no other is a group of one.
std::vector<PartGroup> GroupParts(std::span<const Publication> publications) {
  std::map<std::string_view, std::vector<MergeablePart>> by_folder;
  for (const Publication& publication : publications) {
    for (const MergeablePart& part : publication.mergeable) by_folder[FolderOf(part.path)].push_back(part);
  }
  std::vector<PartGroup> groups;
  for (auto& [folder, parts] : by_folder) {
    std::ranges::sort(parts, IsReadBefore, &MergeablePart::path);
    uint64_t group_size = 0;
    for (size_t i = 0; i < parts.size(); ++i) {
      if (i == 0 || parts[i].layout != parts[i - 1].layout || group_size + parts[i].size > parts[i].target_size) {
        groups.emplace_back();
        group_size = 0;
      }
      groups.back().push_back(parts[i]);
      group_size += parts[i].size;
    }
  }
  return groups;
}

// The name sorts where that of the group's first part does.
std::string MergedPathOf(std::span<const MergeablePart> group) { return group.front().path + "-merged"; }

void JoinLines(std::span<const MergeablePart> group, const std::string& scratch, FileSystem& files) {
  const std::unique_ptr<FileWriter> joined = files.Create(DraftPath(scratch));
  for (const MergeablePart& part : group) CopyDraft(files, DraftPath(part.path), part.size, *joined);
  joined->Close();
}

std::unique_ptr<FileDecoder> DecodeDraft(const Format& format, const MergeablePart& part, FileSystem& files) {
  const Projection projection{.columns = format.columns, .stops_when_full = true};
  if (!format.IsColumnar()) return MakeFileDecoder(format, projection, InputFile(files, DraftPath(part.path)), {});
  return columnar::MakeColumnarDecoder(format, projection, {.columns = format.columns}, TimeZone(), files,
                                       {.path = DraftPath(part.path), .size = part.size}, {});
}

}  // namespace

uint64_t LayoutOf(const Format& format) { return HashBytes(format.name + Type::Row(format.columns).ToString()); }

std::map<std::string, std::string> MergedPaths(std::span<const Publication> publications) {
  std::map<std::string, std::string> merged_paths;
  for (const PartGroup& group : GroupParts(publications)) {
    if (group.size() == 1) continue;
    for (const MergeablePart& part : group) merged_paths[part.path] = MergedPathOf(group);
  }
  return merged_paths;
}

std::vector<Publication> Compactor::Merge(std::vector<Publication> publications, FileSystem& files,
                                          PartNames& names) const {
  const std::vector<PartGroup> groups = GroupParts(publications);
  if (groups.empty()) return publications;
  std::set<std::string_view> grouped;
  std::vector<std::string> scratches;
  for (const PartGroup& group : groups) {
    for (const MergeablePart& part : group) grouped.insert(part.path);
    scratches.push_back(fmt::format("{}/{}", FolderOf(group.front().path), names.Next()));
  }
  std::vector<uint8_t> is_merged(groups.size());
  ForEachInParallel(groups.size(), merges_at_once_, [&](size_t index) {
    is_merged[index] = groups[index].size() > 1 && MergeGroup(groups[index], scratches[index], files);
  });

  for (Publication& publication : publications) {
    std::erase_if(publication.parts, [&](const std::string& path) { return grouped.contains(path); });
    publication.mergeable.clear();
  }
  // Each folder gets a publication, so that its files appear in the order of their names.
  std::map<std::string_view, Publication> by_folder;
  for (size_t index = 0; index < groups.size(); ++index) {
    std::vector<std::string>& parts = by_folder[FolderOf(groups[index].front().path)].parts;
    if (is_merged[index]) {
      parts.push_back(MergedPathOf(groups[index]));
    } else {
      for (const MergeablePart& part : groups[index]) parts.push_back(part.path);
    }
  }
  for (auto& [folder, publication] : by_folder) publications.push_back(std::move(publication));
  return publications;
}

bool Compactor::MergeGroup(std::span<const MergeablePart> group, const std::string& scratch, FileSystem& files) const {
  // A draft may be a link, and a savepoint that names it may be of a script's own making.
  for (const MergeablePart& part : group) CheckAllowed(DraftPath(part.path), PathUse::kWrite);
  const std::string merged = MergedPathOf(group);
  CheckAllowed(merged, PathUse::kWrite);
  // The files are looked for in the order of the steps, so a step that an earlier attempt takes just now is not missed.
  const bool has_all_drafts = std::ranges::all_of(
      group, [&](const MergeablePart& part) { return files.Stat(DraftPath(part.path)).has_value(); });
  if (!files.Stat(DraftPath(merged)) && !files.Stat(merged)) {
    // An attempt that could not merge the parts may have begun to publish them as they are.
    const bool is_untouched = has_all_drafts && !files.Stat(group.front().path);
    if (!is_untouched || !WriteMerged(group, scratch, files)) return false;
    files.Rename(DraftPath(scratch), DraftPath(merged));
  }
  for (const MergeablePart& part : group) files.Remove(DraftPath(part.path));
  return true;
}

bool Compactor::WriteMerged(std::span<const MergeablePart> group, const std::string& scratch, FileSystem& files) const {
  // The job has been restored with an edited table, which cannot tell how to read these drafts.
  if (group.front().layout != LayoutOf(format_)) return false;
  if (!format_.IsColumnar() && !std::holds_alternative<AvroOptions>(format_.options)) {
    JoinLines(group, scratch, files);
    return true;
  }
  try {
    Recode(group, scratch, files);
    return true;
  } catch (const Error& error) {
    // A sink can write a value that is too large to read, and every attempt would fail on it.
    if (error.fault() != Fault::kData) throw;
    log::Warning("{}; it and {} other files are published without being merged", error.what(), group.size() - 1);
    return false;
  }
}

void Compactor::Recode(std::span<const MergeablePart> group, const std::string& scratch, FileSystem& files) const {
  PartWriter writer(files, scratch, format_, memory_bytes_);
  for (const MergeablePart& part : group) {
    try {
      const std::unique_ptr<FileDecoder> decoder = DecodeDraft(format_, part, files);
      for (bool finished = false; !finished;) {
        const FileRows rows = decoder->Read(kBatchRows);
        if (!rows.bad.empty()) throw Error(rows.bad.front().error);
        if (rows.changes.rows > 0) writer.Write(rows.changes);
        finished = rows.finished;
      }
    } catch (const Error& error) {
      throw error.Within(part.path);
    }
  }
  writer.Close();
}

}  // namespace millrace::connectors
