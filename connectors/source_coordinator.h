#pragma once

#include <functional>
#include <memory>
#include <string>

#include "connectors/connector.h"

namespace millrace {

// The one part of a source that sees all of its subtasks: it finds splits, hands them out, and hears from the readers.
// It runs in the job manager, on one thread, and lasts for one attempt. A call may block, which delays checkpoints. An
// error fails the attempt.
//
// Its snapshot is taken just before the readers are triggered, and messages and triggers keep their order. So a split
// is in exactly one snapshot of a checkpoint:
//   send(A)  Snapshot(7)  send(B)      A is in its reader's snapshot 7, and B in the coordinator's
// The other direction has no such order. A message that a reader sends just before its barrier reaches the coordinator
// after Snapshot, so a reader must send again after a restore whatever has not been answered.
class SourceCoordinator {
 public:
  virtual ~SourceCoordinator() = default;

  // Takes what a reader has given to ConnectorContext::send_to_coordinator.
  virtual void Receive(uint32_t subtask, const std::string& message) = 0;
  // Follows every other call. Returns the time by which it wants the next.
  virtual SteadyTime Tick(SteadyTime /*now*/) { return SteadyTime::Never(); }
  // It joins the readers' snapshots in the source's ConnectorState, which the coordinator and each reader get whole.
  virtual std::string Snapshot(CheckpointId id) = 0;
};

// Leads to that subtask's SourceReader::Receive. Only for use within a call of the coordinator.
using SendToReader = std::function<void(uint32_t subtask, std::string message)>;

// Reads no option but `connector`.
bool HasCoordinator(const TableScan& scan);
// Requires HasCoordinator. The context's count of subtasks is that of the readers.
std::unique_ptr<SourceCoordinator> OpenCoordinator(const TableScan& scan, const ConnectorContext& context,
                                                   ConnectorState state, const SendToReader& send);

}  // namespace millrace
