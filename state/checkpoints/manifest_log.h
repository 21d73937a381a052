#pragma once

#include <functional>
#include <optional>
#include <string>

#include "io/file.h"
#include "proto/checkpoint.pb.h"
#include "state/checkpoints/checkpoint_files.h"
#include "state/checkpoints/numbered_files.h"

namespace millrace {

// The numbered manifests of one job. The newest is its recovery point. Each is created only if its number is free, so
// of two job managers that both believe they run the job, one cannot commit. Used by one thread.
class ManifestLog {
 public:
  static constexpr std::string_view kPrefix = "manifest-";

  ManifestLog(FileSystem& storage, std::string job_directory)
      : storage_(&storage), directory_(std::move(job_directory)), manifests_(storage, directory_, kPrefix) {}

  // The newest manifest, after which Publish goes on. A damaged one is an error: to fall back to the one before
  // would repeat output that has been published.
  std::optional<pb::Manifest> ReadNewest();

  // Makes a manifest the recovery point. A crash leaves this one or the previous one in force. Requires that every
  // file it names is durable. Returns false if another has written since, and after an error the outcome is unknown.
  // ReadNewest must then come next.
  [[nodiscard]] bool Publish(const pb::Manifest& manifest);
  // The number of the manifest that was read or published last.
  uint64_t number() const { return newest_; }

  // What Prune spares.
  struct Retention {
    uint64_t number = 0;  // Of a manifest that has been the recovery point. It and all that follows it are kept.
    pb::Manifest manifest;
    size_t checkpoints = 1;  // How many are kept, counting back from that manifest's.
    UploadNames pinned;      // Further files.
    bool has_ended = false;  // Nothing is being uploaded any more.
  };
  // Deletes earlier manifests, and the files that only they need. Another object may go on publishing meanwhile.
  void Prune(const Retention& retention, const std::function<bool()>& is_wanted = {}) const;

 private:
  FileSystem* storage_;
  std::string directory_;
  NumberedFiles manifests_;
  uint64_t newest_ = 0;
};

// Reads one manifest, which need not be the newest.
pb::Manifest ReadManifest(FileSystem& storage, const std::string& path);

}  // namespace millrace
