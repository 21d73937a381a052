#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "core/error.h"
#include "core/ids.h"
#include "core/process/thread_pool.h"
#include "proto/control.pb.h"

namespace millrace {

// A node's part of a checkpoint.
struct PendingSnapshot {
  pb::NodeSnapshot snapshot;
  // Stores the node's keyed state, and may be called again after it has thrown. Null if the node has none.
  std::function<pb::KeyedSnapshot()> upload;
};

// Uploads the snapshots of one attempt's nodes side by side, and acknowledges a checkpoint for each task whose
// snapshots are all stored. An upload that fails for a passing reason is kept until the job manager, which counts the
// failures, asks for another round or ends the attempt. Safe from any thread.
class SnapshotUploader {
 public:
  // One task's answer to one checkpoint, as far as it has come.
  struct Acknowledgement;

  // Neither function may throw.
  SnapshotUploader(std::function<void(pb::WorkerMessage)> report, std::function<void(const Error&)> fail)
      : report_(std::move(report)), fail_(std::move(fail)) {}

  // `event` names the task. Add must follow for each of its nodes.
  static std::shared_ptr<Acknowledgement> Expect(pb::WorkerMessage event, CheckpointId id, size_t nodes);
  // Does not wait.
  void Add(const std::shared_ptr<Acknowledgement>& acknowledgement, PendingSnapshot pending);
  void Retry(const pb::ManagerMessage::Retry& retry);
  void AwaitIdle() { threads_.AwaitIdle(); }

 private:
  static constexpr size_t kMostUploadsAtOnce = 64;

  struct Upload {
    std::shared_ptr<Acknowledgement> acknowledgement;
    int place = 0;  // Among its nodes.
    std::function<pb::KeyedSnapshot()> run;
  };

  void Post(Upload upload);
  void Run(const Upload& upload);
  void KeepForRetry(const Upload& upload, const Error& error);
  void CountStored(Acknowledgement& acknowledgement);

  const std::function<void(pb::WorkerMessage)> report_;
  const std::function<void(const Error&)> fail_;
  std::mutex mutex_;  // Also guards the acknowledgements.
  std::vector<Upload> failed_;
  pb::ManagerMessage::Retry last_retry_;
  ThreadPool threads_{"upload", kMostUploadsAtOnce};
};

}  // namespace millrace
