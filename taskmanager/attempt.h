#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "core/process/thread_pool.h"
#include "functions/hosted/job_helpers.h"
#include "io/mount_guard.h"
#include "taskmanager/exchange/shuffle.h"
#include "taskmanager/result_channel.h"
#include "taskmanager/task/task.h"

namespace millrace {

namespace functions {
class SharedLibrary;
}

// This process's part of one attempt of a job. Any failure but that of an upload ends the whole attempt.
class Attempt {
 public:
  // Loads the job's function libraries and writes to the disk, and so may take any time.
  Attempt(AttemptId id, const pb::Deployment& deployment, const WorkerOptions& worker, MemoryBudget& budget,
          std::function<void(pb::WorkerMessage)> send);
  // Stops the tasks, and waits for them.
  ~Attempt();

  void Start();
  // Does not wait. Nothing is reported afterwards.
  void Stop();
  void Handle(const pb::ManagerMessage& message);
  void AddMetrics(pb::WorkerMessage& message) const;

 private:
  void Report(pb::WorkerMessage message);
  void MarkWorkingFolder();
  void Fail(const Error& error);
  void RemoveOldCopies(CheckpointId complete);

  std::vector<std::shared_ptr<const functions::SharedLibrary>> libraries_;  // They outlive all that runs their code.
  AttemptId id_;
  std::function<void(pb::WorkerMessage)> send_;
  std::atomic<bool> is_silent_ = false;
  ResultChannel results_;
  MountGuard files_;  // Guards the job's checkpoint folder.
  SnapshotUploader uploader_;
  functions::JobHelpers helpers_;
  AttemptContext context_;
  // Guards the attempt's own folder, if checkpoints are made from it.
  std::optional<MountGuard> working_folder_;
  std::vector<std::unique_ptr<Task>> tasks_;
  std::optional<Shuffle> shuffle_;
  std::mutex uploaded_mutex_;
  std::map<CheckpointId, UploadNames> uploaded_;  // What each checkpoint names.
  std::optional<UploadNames> needed_copies_;      // At the last checkpoint that was completed.
  ThreadPool copy_remover_{"old copies", 1};
};

// What the uploads of one attempt, or the copies of one savepoint, may hold in memory.
size_t TransferBytes(const MemoryBudget& budget);
pb::WorkerMessage MessageAbout(const AttemptId& id);
pb::WorkerMessage FailureMessage(const AttemptId& id, const Error& error);

}  // namespace millrace
