#pragma once

#include <functional>
#include <mutex>
#include <string>

#include "io/code_store.h"
#include "jobmanager/store/job_store.h"

namespace millrace {

// The jars and Python files of a cluster's stored jobs, each once, in `code/` of the data directory under its SHA-256.
// Safe from any thread.
class CodeArchive {
 public:
  CodeArchive(const JobStore& store, const std::string& data_directory)
      : store_(store), folder_(data_directory + "/code") {}

  // Stores the graph's files, which this process must hold, and then calls `store_job`. No sweep comes in between.
  void Add(const pb::JobGraph& graph, const std::function<void()>& store_job);
  // Copies the graph's files into this process. One that is missing or damaged is left for its job to report.
  std::vector<std::shared_ptr<const StoredCode>> Load(const pb::JobGraph& graph) const;
  // Removes the files that no stored job names. A failure is logged.
  void Sweep();

 private:
  const JobStore& store_;
  const std::string folder_;
  std::mutex mutex_;
};

}  // namespace millrace
