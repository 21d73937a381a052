#pragma once

#include <memory>
#include <optional>
#include <string>

#include "connectors/connector.h"

namespace millrace {

// Publishes the output of all of a sink's subtasks in one step for each checkpoint. It runs in the job manager, on one
// thread, and lasts for one attempt. It has no state of its own: the writers say in their snapshots what is to be done.
//
//   writers:     Snapshot(1)                             CheckpointComplete(1)   Snapshot(2)
//   job manager:             manifest 1, then Commit(1)
//
// A checkpoint begins only once the one before it has been committed, so a snapshot need hold only what is new. An
// error fails the attempt. The next attempt recovers, so publishing something a second time must be harmless.
class SinkCommitter {
 public:
  virtual ~SinkCommitter() = default;

  // For output that must not be published before the whole job has ended. Takes a writer's snapshot of a checkpoint at
  // which some of the job's input has not ended, and may return one to store in its place. A writer that is restored
  // from that one is told again when its input ends.
  virtual std::optional<std::string> Postpone(const std::string& /*snapshot*/) const { return std::nullopt; }
  // Takes the writers' snapshots of a checkpoint that has become the recovery point.
  virtual void Commit(CheckpointId id, ConnectorState state) = 0;
  // Takes the state that an attempt starts from, before its writers open, or that a job has ended with. Some or all of
  // it may have been committed. It may be another job's. The writers that made it will publish nothing more.
  virtual void Recover(ConnectorState state) = 0;
  // The job has ended, and no checkpoint of it is kept. Removes what PrepareSink has made for this job alone.
  virtual void CleanUp() {}
};

// Reads no option but `connector`.
bool HasCommitter(const TableWrite& write);
// Requires HasCommitter.
std::unique_ptr<SinkCommitter> OpenCommitter(const TableWrite& write, const ConnectorContext& context);

}  // namespace millrace
