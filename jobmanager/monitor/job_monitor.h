#pragma once

#include <memory>
#include <vector>

#include "jobmanager/job/job_status.h"
#include "proto/control.pb.h"

namespace millrace {

struct Evidence;

// Turns what happens to a job into the readings and the diagnoses of its info. Not safe from several threads.
class JobMonitor {
 public:
  // The info must outlive the monitor.
  JobMonitor(JobInfo& info, const pb::JobGraph& graph);
  ~JobMonitor();

  void SetStatus(JobStatus status);
  void Deployed(const pb::JobGraph& graph, const std::vector<pb::Hello>& slots);
  void Measured(const pb::WorkerMessage& message);
  void Failed(const Error& error, bool restarts);

  void Triggered(CheckpointId id);
  void Acknowledged(uint32_t stage);
  // The checkpoint under way has failed, and goes on. Its history gets an entry for each try.
  void Retried(const Error& error);
  void Completed(const JobInfo::CheckpointInfo& checkpoint);

  // Brings the diagnoses and the trend up to date. It may be called at any rate, and works a few times a second.
  void Refresh();

 private:
  void Reset(const pb::JobGraph& graph);
  CheckpointAttempt* PendingCheckpoint();
  void ExtendTrend(WallTime now);

  JobInfo& info_;
  std::unique_ptr<Evidence> evidence_;
  SteadyTime next_refresh_;
};

}  // namespace millrace
