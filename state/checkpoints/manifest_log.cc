#include "state/checkpoints/manifest_log.h"

#include "core/error.h"
#include "core/log.h"
#include "state/checkpoints/checkpoint_files.h"
#include "state/checkpoints/record_file.h"

namespace millrace {
namespace {

constexpr RecordFormat kManifestFormat{"MILLCKPT", 2, "checkpoint manifest"};

}  // namespace

std::optional<pb::Manifest> ManifestLog::ReadNewest() {
  for (newest_ = manifests_.Newest(); newest_ > 0;) {
    try {
      pb::Manifest manifest;
      ReadRecord(*storage_, manifests_.PathOf(newest_), kManifestFormat, manifest);
      return manifest;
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
  try {
    CheckpointFiles(*storage_, directory_, manifest.attempt()).RemoveUnnamed(manifest);
  } catch (const Error& error) {
    log::Warning("an old checkpoint was not deleted: {}", error.what());
  }
  return true;
}

}  // namespace millrace
