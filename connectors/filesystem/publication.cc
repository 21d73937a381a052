#include "connectors/filesystem/publication.h"

#include <algorithm>
#include <set>

#include "connectors/filesystem/paths.h"
#include "connectors/filesystem/pieces.h"
#include "connectors/support/stored_state.h"
#include "core/log.h"
#include "core/process/parallel.h"
#include "io/confinement.h"

namespace millrace::connectors {
namespace {

// In an object store a rename is a copy, which takes a while.
constexpr size_t kMostRenamesAtOnce = 16;

constexpr std::vector<std::string> Publication::* kLists[] = {&Publication::parts, &Publication::overwritten,
                                                              &Publication::markers, &Publication::pieced};

void PublishPart(FileSystem& files, const std::string& path) {
  const std::string draft = DraftPath(path);
  try {
    files.Rename(draft, path);
  } catch (const Error&) {
    if (files.Stat(draft)) throw;
    // It was published before a crash, or just now by an earlier attempt. A reader may have taken it away since.
    if (!files.Stat(path)) log::Warning("{} is gone; it is taken to have been published and then moved", path);
  }
}

}  // namespace

void Publication::Add(const Publication& later) {
  for (const auto list : kLists) (this->*list).insert((this->*list).end(), (later.*list).begin(), (later.*list).end());
  own_prefixes.insert(own_prefixes.end(), later.own_prefixes.begin(), later.own_prefixes.end());
  mergeable.insert(mergeable.end(), later.mergeable.begin(), later.mergeable.end());
}

pb::FileSinkState::Publication ToProto(const Publication& publication) {
  pb::FileSinkState::Publication stored;
  stored.mutable_parts()->Assign(publication.parts.begin(), publication.parts.end());
  stored.mutable_overwritten_folders()->Assign(publication.overwritten.begin(), publication.overwritten.end());
  stored.mutable_success_files()->Assign(publication.markers.begin(), publication.markers.end());
  stored.mutable_own_prefixes()->Assign(publication.own_prefixes.begin(), publication.own_prefixes.end());
  stored.mutable_pieced_parts()->Assign(publication.pieced.begin(), publication.pieced.end());
  for (const MergeablePart& part : publication.mergeable) {
    pb::FileSinkState::MergeablePart& added = *stored.add_mergeable_parts();
    added.set_path(part.path);
    added.set_size(part.size);
    added.set_target_size(part.target_size);
    added.set_layout(part.layout);
  }
  return stored;
}

Publication FromProto(const pb::FileSinkState::Publication& stored) {
  Publication publication{.parts = {stored.parts().begin(), stored.parts().end()},
                          .overwritten = {stored.overwritten_folders().begin(), stored.overwritten_folders().end()},
                          .own_prefixes = {stored.own_prefixes().begin(), stored.own_prefixes().end()},
                          .markers = {stored.success_files().begin(), stored.success_files().end()},
                          .pieced = {stored.pieced_parts().begin(), stored.pieced_parts().end()}};
  for (const pb::FileSinkState::MergeablePart& part : stored.mergeable_parts()) {
    publication.mergeable.push_back({part.path(), part.size(), part.target_size(), part.layout()});
  }
  return publication;
}

std::vector<pb::FileSinkState> LoadFileSinkStates(ConnectorState state) {
  std::vector<pb::FileSinkState> states;
  for (const std::string& bytes : state) {
    states.push_back(LoadSnapshot(bytes, pb::ConnectorSnapshot::kFileSink).file_sink());
  }
  if (!std::ranges::all_of(states, &pb::FileSinkState::has_ended)) return states;
  for (pb::FileSinkState& each : states) {
    // A snapshot has lost its mark only after its checkpoint was published.
    if (!each.mark().empty()) each.mutable_sealed()->MergeFrom(each.unsealed());
    each.clear_unsealed();
  }
  return states;
}

void Publish(std::span<const Publication> publications, FileSystem& files, const PartNames& names) {
  Publication all;
  for (const Publication& publication : publications) all.Add(publication);
  // A folder may be a link, and a savepoint that names these paths may be of a script's own making.
  for (const auto list : kLists) {
    for (const std::string& path : all.*list) CheckAllowed(path, PathUse::kWrite);
  }
  ForEachInParallel(publications.size(), all.parts.empty() ? 1 : kMostRenamesAtOnce, [&](size_t index) {
    for (const std::string& path : publications[index].parts) PublishPart(files, path);
  });
  for (const std::string& path : all.pieced) RemovePieces(files, path);
  const std::set<std::string> parts(all.parts.begin(), all.parts.end());
  for (const std::string& folder : std::set<std::string>(all.overwritten.begin(), all.overwritten.end())) {
    for (const FileInfo& entry : files.List(folder)) {
      const std::string_view name = FileName(entry.path);
      // A job that was restored under a new id must not take what it wrote before for another job's.
      const auto has_prefix = [&](const std::string& prefix) { return name.starts_with(prefix); };
      const bool is_own =
          names.IsOfThisJob(name) || parts.contains(entry.path) || std::ranges::any_of(all.own_prefixes, has_prefix);
      if (!IsHidden(name) && !is_own) files.Remove(entry.path);
    }
  }
  for (const std::string& path : all.markers) files.Create(path)->Close();
}

void RemoveEarlierDrafts(FileSystem& files, const std::string& folder, size_t partition_depth, const PartNames& names,
                         const Publication& kept) {
  for (const FileInfo& entry : files.List(folder)) {
    if (entry.is_directory && partition_depth > 0) {
      RemoveEarlierDrafts(files, entry.path, partition_depth - 1, names, kept);
    }
    const auto is_its_draft = [&](const std::string& part) { return DraftPath(part) == entry.path; };
    if (names.IsEarlierDraft(FileName(entry.path)) &&
        std::none_of(kept.parts.begin(), kept.parts.end(), is_its_draft)) {
      files.Remove(entry.path);
    }
  }
}

}  // namespace millrace::connectors
