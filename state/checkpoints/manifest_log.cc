#include "state/checkpoints/manifest_log.h"

#include <ranges>

#include "core/error.h"
#include "core/process/parallel.h"
#include "state/checkpoints/record_file.h"

namespace millrace {
namespace {

constexpr RecordFormat kManifestFormat{"MILLCKPT", 3, "checkpoint manifest"};
constexpr size_t kManifestsRemovedAtOnce = 8;

}  // namespace

pb::Manifest ReadManifest(FileSystem& storage, const std::string& path) {
  pb::Manifest manifest;
  ReadRecord(storage, path, kManifestFormat, manifest);
  return manifest;
}

std::optional<pb::Manifest> ManifestLog::ReadNewest() {
  for (newest_ = manifests_.Newest(); newest_ > 0;) {
    try {
      return ReadManifest(*storage_, manifests_.PathOf(newest_));
    } catch (const Error&) {
      // The manifest's writer may have gone on to the next one, and deleted this.
      const uint64_t tried = std::exchange(newest_, manifests_.Newest());
      if (newest_ == tried) throw;
    }
  }
  return std::nullopt;
}

bool ManifestLog::Publish(const pb::Manifest& manifest) {
  if (!manifests_.Append(newest_ + 1, EncodeRecord(kManifestFormat, manifest))) return false;
  ++newest_;
  return true;
}

// A checkpoint gets another manifest with each attempt that starts from it, and only its last one is kept. Manifests go
// before files, so that each one that is left can be restored. While a retained manifest cannot be read, nothing is
// deleted, since any file may be one of its own.
void ManifestLog::Prune(const Retention& retention, const std::function<bool()>& is_wanted) const {
  UploadNames needed = retention.pinned;
  AddUploadNames(retention.manifest, needed);
  uint64_t oldest_kept = retention.manifest.checkpoint_id();
  size_t kept = 1;
  std::vector<std::string> obsolete;
  const std::vector<uint64_t> numbers = manifests_.List();
  for (const uint64_t number : std::views::reverse(numbers)) {
    if (number >= retention.number) continue;
    const std::string path = manifests_.PathOf(number);
    std::optional<pb::Manifest> earlier;
    if (kept < retention.checkpoints) earlier = ReadManifest(*storage_, path);
    if (earlier && earlier->checkpoint_id() < oldest_kept) {
      AddUploadNames(*earlier, needed);
      oldest_kept = earlier->checkpoint_id();
      ++kept;
    } else {
      obsolete.push_back(path);
    }
  }
  const auto limit = std::make_shared<TransferLimit>(SIZE_MAX, is_wanted);
  ForEachInParallel(obsolete.size(), kManifestsRemovedAtOnce, [&](size_t place) {
    limit->RequireWanted();
    storage_->Remove(obsolete[place]);
  });
  CheckpointFiles(*storage_, directory_, retention.manifest.attempt(), {}, limit)
      .At(CheckpointId(retention.has_ended ? UINT64_MAX : retention.manifest.checkpoint_id()))
      .RemoveUploadsBut(needed);
}

}  // namespace millrace
