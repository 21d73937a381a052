#pragma once

#include <memory>
#include <string>
#include <vector>

#include "connectors/sink_committer.h"
#include "proto/checkpoint.pb.h"
#include "proto/job_store.pb.h"

namespace millrace {

// The committers of a job's sinks, for one attempt. Every call may reach outside systems, and so is made on the job's
// storage thread, which also orders it after the writing of its manifest.
class SinkCommitters {
 public:
  SinkCommitters(const pb::StoredJob& job, uint32_t attempt, FileSystem& files, const TaskLease& lease);

  void Recover(const pb::Manifest& manifest);
  // Edits the manifest of a checkpoint at which some input has not ended, before it is written.
  void Postpone(pb::Manifest& manifest) const;
  void Commit(const pb::Manifest& manifest);
  void CleanUp();

 private:
  struct Sink {
    std::string node_id;
    TableDefinition table;
    std::unique_ptr<SinkCommitter> committer;
  };

  void ForEach(const std::function<void(const Sink&)>& call) const;

  std::vector<Sink> sinks_;
};

// Removes what the job's sinks have made for it alone. A failure is only logged.
void CleanUpSinks(const pb::StoredJob& job, FileSystem& files, const TaskLease& lease = {});

}  // namespace millrace
