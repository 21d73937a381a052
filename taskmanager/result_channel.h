#pragma once

#include <functional>

#include "core/data/change_batch.h"
#include "core/ids.h"
#include "proto/control.pb.h"
#include "taskmanager/exchange/credits.h"

namespace millrace {

// Sends a query's rows to the job manager. They share the control stream with every job's heartbeats and checkpoints,
// so they go in small messages, under credits, however large a batch or a row is.
class ResultChannel {
 public:
  static constexpr size_t kLargestPiece = 1 << 20;

  explicit ResultChannel(std::function<void(pb::WorkerMessage)> report) : report_(std::move(report)) {}

  // For the task's thread. Waits for credit, and throws TaskStopped after Close.
  void Send(const ChangeBatch& batch, CheckpointId after);
  // These two are safe from any thread.
  void GiveCredit(size_t bytes) { credits_.Give(bytes); }
  void Close() { credits_.Close(); }

 private:
  void SendInPieces(const ChangeBatch& batch, CheckpointId after);

  const std::function<void(pb::WorkerMessage)> report_;
  Credits credits_{2 * kLargestPiece};
};

}  // namespace millrace
