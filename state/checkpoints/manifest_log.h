#pragma once

#include <optional>
#include <string>

#include "io/file.h"
#include "proto/checkpoint.pb.h"
#include "state/checkpoints/numbered_files.h"

namespace millrace {

// The numbered manifests of one job. The newest is its recovery point. Each is created only if its number is free, so
// of two job managers that both believe they run the job, one cannot commit. Used by one thread.
class ManifestLog {
 public:
  ManifestLog(FileSystem& storage, std::string job_directory)
      : storage_(&storage), directory_(std::move(job_directory)), manifests_(storage, directory_, "manifest-") {}

  // The newest manifest, after which Publish goes on. A damaged one is an error: to fall back to the one before
  // would repeat output that has been published.
  std::optional<pb::Manifest> ReadNewest();

  // Makes a manifest the recovery point, and then deletes what only earlier ones needed. A crash leaves this one or
  // the previous one in force. Requires that every file it names is durable. Returns false if another has written
  // since, and after an error the outcome is unknown. ReadNewest must then come next.
  [[nodiscard]] bool Publish(const pb::Manifest& manifest);

 private:
  FileSystem* storage_;
  std::string directory_;
  NumberedFiles manifests_;
  uint64_t newest_ = 0;
};

}  // namespace millrace
