#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "jobmanager/job/job_status.h"
#include "jobmanager/store/job_store.h"

namespace millrace {

// What a job manager has from those before it.
struct Inheritance {
  struct Unfinished {
    pb::StoredJob job;
    std::optional<pb::Manifest> newest;  // Nothing while its folder is away.
  };
  std::vector<Unfinished> jobs;
  std::vector<pb::StoredOutcome> outcomes;
  std::vector<pb::StoredUpgrade> upgrades;
  std::map<std::string, RetainedCheckpoint> retained;  // By job.
};

// Makes every stored job the new term's, finishes any clean-up that was cut short, and deletes the checkpoints in the
// data directory that belong to no job and are not retained. Throws if storage is out of reach.
Inheritance TakeOver(const JobStore& store, const std::string& data_directory, FileSystem& files);

// Writes the job's newest manifest again under the term, and returns it.
pb::Manifest TakeOverCheckpoints(const pb::StoredJob& job, const Term& term, FileSystem& files);

}  // namespace millrace
