#pragma once

#include <memory>
#include <optional>
#include <string>

#include "core/process/work_queue.h"
#include "io/directories.h"
#include "jobmanager/job_manager.h"
#include "taskmanager/worker.h"

namespace millrace {

// A job manager and a task manager in this process. Without a data directory they use a temporary one.
class LocalCluster {
 public:
  LocalCluster(const Settings& settings, const std::string& data_directory, WorkerOptions worker);

  // Cancels the jobs that are left.
  ~LocalCluster();

  JobManager& manager() { return manager_; }

  // No heartbeat carries them here.
  void ReportMetrics() { worker_->ReportMetrics(); }

 private:
  std::unique_ptr<TemporaryDirectory> temporary_;
  std::string directory_;
  JobManager manager_;
  uint64_t membership_ = 0;
  std::optional<Worker> worker_;
  std::optional<WorkQueue> to_worker_;
};

}  // namespace millrace
