#include "jobmanager/store/checkpoint_sweeper.h"

#include <utility>

#include "core/error.h"
#include "core/log.h"

namespace millrace {

void CheckpointSweeper::Sweep(ManifestLog::Retention retention) {
  const std::lock_guard lock(mutex_);
  if (is_closed_) return;
  if (!requested_) thread_.Post([this] { SweepAsRequested(); });
  requested_ = std::move(retention);
}

void CheckpointSweeper::Close() {
  {
    const std::lock_guard lock(mutex_);
    is_closed_ = true;
  }
  thread_.AwaitIdle();
}

void CheckpointSweeper::SweepAsRequested() try {
  std::unique_lock lock(mutex_);
  const ManifestLog::Retention retention = *std::exchange(requested_, std::nullopt);
  lock.unlock();
  if (!is_closed_) ManifestLog(files_, directory_).Prune(retention, [this] { return !is_closed_; });
} catch (...) {
  if (!is_closed_) log::Warning("an old checkpoint was not deleted: {}", CurrentError().what());
}

}  // namespace millrace
