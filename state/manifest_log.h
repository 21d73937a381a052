#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/file.h"
#include "proto/checkpoint.pb.h"

namespace millrace {

// The numbered manifests of one job. The newest is its recovery point. Each is created only if its number is free, so
// of two job managers that both believe they run the job, one cannot commit. Used by one thread.
class ManifestLog {
 public:
  ManifestLog(FileSystem& storage, std::string job_directory)
      : storage_(&storage), directory_(std::move(job_directory)) {}

  // The newest manifest, after which Publish goes on. A damaged one is an error: to fall back to the one before
  // would repeat output that has been published.
  std::optional<pb::Manifest> ReadNewest();

  // Makes a manifest the recovery point, and then deletes what only earlier ones needed. A crash leaves this one or
  // the previous one in force. Requires that every file it names is durable. After an error the outcome is unknown,
  // and ReadNewest must come next.
  void Publish(const pb::Manifest& manifest);

 private:
  std::vector<uint64_t> ListNumbers() const;
  std::string PathOf(uint64_t number) const;

  FileSystem* storage_;
  std::string directory_;
  uint64_t newest_ = 0;
};

}  // namespace millrace
