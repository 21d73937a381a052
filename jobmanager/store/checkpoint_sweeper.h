#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <string>

#include "core/process/thread_pool.h"
#include "state/checkpoints/manifest_log.h"

namespace millrace {

// Deletes a running job's old checkpoints in the background, so that no commit waits for that. If deleting is slower
// than checkpointing, one sweep stands for all the requests that came during the last. Safe from any thread.
class CheckpointSweeper {
 public:
  CheckpointSweeper(FileSystem& files, std::string directory) : files_(files), directory_(std::move(directory)) {}
  ~CheckpointSweeper() { Close(); }

  // Does not wait. A failure is logged, and the next sweep makes up for it.
  void Sweep(ManifestLog::Retention retention);
  // Waits for the calls to storage that are under way. None follows.
  void Close();

 private:
  void SweepAsRequested();

  FileSystem& files_;
  const std::string directory_;
  std::mutex mutex_;
  std::optional<ManifestLog::Retention> requested_;
  std::atomic<bool> is_closed_ = false;
  ThreadPool thread_{"sweeper", 1};
};

}  // namespace millrace
