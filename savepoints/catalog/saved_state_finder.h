#pragma once

#include <optional>
#include <string>

#include "connectors/options/options.h"
#include "jobmanager/job/savepoints.h"

namespace millrace {
class JobManager;
}

namespace millrace::savepoints {

// Whose state the options of a catalog, or of one of its tables, name.
struct StateOwner {
  static StateOwner Read(connectors::Options& options);

  // The newest checkpoint of the job, or the savepoint. A job's checkpoint is kept for as long as the job `reader`
  // runs, and is the same each time that this reader asks.
  SavedState Find(const std::string& reader = {}) const;

  std::string path;
  std::string job;                   // Its name, its id or the start of its id.
  std::optional<std::string> edits;  // The folder that takes the rows which are written.
};

// Lets the sessions of this process read the state of this job manager's jobs, for as long as it lives.
class JobStateAccess {
 public:
  explicit JobStateAccess(JobManager& manager);
  JobStateAccess(const JobStateAccess&) = delete;
  ~JobStateAccess();
};

}  // namespace millrace::savepoints
