#include "connectors/iceberg/write/live_files.h"

#include <set>

#include "connectors/iceberg/write/content_writer.h"

namespace millrace::connectors::iceberg {

void LiveFiles::Update(Table& table) {
  const Snapshot* head = table.metadata().Head();
  const std::string list = head != nullptr ? head->manifest_list : "";
  if (list == manifest_list_) return;
  std::vector<Manifest> manifests =
      head != nullptr ? ReadManifestList(table.reading(), *head) : std::vector<Manifest>();
  std::erase_if(manifests, [](const Manifest& manifest) { return !manifest.HasLiveFiles(); });
  std::set<std::string_view> paths;
  for (const Manifest& manifest : manifests) {
    paths.insert(manifest.path);
    if (entries_.contains(manifest.path)) continue;
    std::vector<ManifestEntry> entries;
    ReadManifest(table.reading(), table.metadata(), manifest, Statistics::kOmitted, [&](ManifestEntry& entry) {
      const bool is_wanted = has_foreign_data_ || manifest.has_deletes || IsOwnFile(entry.file);
      if (entry.status != ManifestEntry::kDeleted && is_wanted) entries.push_back(std::move(entry));
    });
    entries_[manifest.path] = std::move(entries);
  }
  std::erase_if(entries_, [&](const auto& each) { return !paths.contains(each.first); });
  manifests_ = std::move(manifests);
  manifest_list_ = list;
}

void LiveFiles::ForEach(const std::function<void(const ManifestEntry&)>& visit) const {
  for (const Manifest& manifest : manifests_) std::ranges::for_each(EntriesOf(manifest), visit);
}

DeleteIndex LiveFiles::IndexDeletes(const TableMetadata& table) const {
  DeleteIndex index;
  ForEach([&](const ManifestEntry& entry) {
    if (entry.file.content() != ContentFile::DATA) index.Add(entry, table);
  });
  return index;
}

}  // namespace millrace::connectors::iceberg
