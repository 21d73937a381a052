#pragma once

#include <map>
#include <string>
#include <vector>

#include "jobmanager/job_manager.h"
#include "proto/checkpoint.pb.h"
#include "proto/control.pb.h"
#include "proto/job_graph.pb.h"

namespace millrace {

// Builds the state of an edited query by a replay, in a job beside the running one.
//
// The rehearsal never reads further than the old job has at its last checkpoint, nor lets its watermarks pass that
// job's. So when the old job has stopped, the rehearsal can come to exactly the same place: all that it has kept from
// an append sink was the old job's to write, and all that follows is the new job's.
//   old job     ├────────────── 100 ──── 130 ─ 132 stop
//   rehearsal   ├── fence 100 ───────── 130 ───── 132  differences  savepoint
//   new job                                                              132 ────▶
// Every step may be repeated, as by the next job manager. Each throws if the rehearsal has failed or been cancelled.
class Rehearsal {
 public:
  // `graph` is that of the edited query. Throws if it cannot be rehearsed.
  Rehearsal(JobManager& manager, std::string job_id, const pb::JobGraph& graph);

  const pb::JobGraph& graph() const { return rehearsal_; }
  bool HasUpsertSinks() const;

  // By node, where the sources start. Throws if a topic no longer holds what the old job's state was built from.
  std::map<std::string, std::string> StartPositions(const pb::Manifest& old_state) const;

  // Follows the old job until it is close behind, or gains on it no more.
  void CatchUp(const std::string& old_id);

  // Comes to where the old job has stopped, and reads the rest of the sinks' tables.
  void Reach(const pb::Manifest& old_state);

  void WriteDifferences();

  // Stops the rehearsal, and returns a savepoint for the edited query.
  std::string Stop();

 private:
  enum class Round : uint8_t { kCatchingUp, kLast };

  std::vector<pb::Cue> CuesFor(const pb::Manifest& old_state, Round round) const;
  bool HasObeyed(const pb::Cue& cue, const pb::Manifest& own) const;
  void CueUntilObeyed(const std::vector<pb::Cue>& cues);

  JobManager& manager_;
  const std::string job_id_;
  const pb::JobGraph& graph_;
  const pb::JobGraph rehearsal_;
};

}  // namespace millrace
