#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.h"
#include "core/ids.h"
#include "core/time/clock.h"
#include "jobmanager/monitor/readings.h"

namespace millrace {

enum class JobStatus : uint8_t {
  kCreated,
  kRunning,
  kRestarting,
  kCancelling,
  kFailing,
  kFinished,
  kCanceled,
  kFailed
};

// Flink's.
inline constexpr std::array<std::string_view, 8> kJobStatusNames{"CREATED", "RUNNING",  "RESTARTING", "CANCELLING",
                                                                 "FAILING", "FINISHED", "CANCELED",   "FAILED"};

inline std::string_view NameOf(JobStatus status) { return kJobStatusNames[static_cast<size_t>(status)]; }
inline bool HasEnded(JobStatus status) { return status >= JobStatus::kFinished; }

inline JobStatus JobStatusNamed(std::string_view name) {
  for (size_t i = 0; i < kJobStatusNames.size(); ++i) {
    if (kJobStatusNames[i] == name) return static_cast<JobStatus>(i);
  }
  throw Error(Fault::kEnvironment, "unknown job status '" + Sample(name) + "'");
}

struct SavepointRequest {
  std::string directory;  // Empty for that of the job's settings.
  bool stops = false;
  bool drains = false;  // Before it stops, time is taken to its end, so that every window is emitted.
};

// A checkpoint that has been asked for is the first of that attempt after the one that was triggered last.
struct CheckpointRequest {
  uint32_t attempt = 0;
  CheckpointId last_triggered;
};

// The last checkpoint of a job that has ended, from which another job can start.
struct RetainedCheckpoint {
  std::string directory;
  std::optional<WallTime> expires;  // When the job manager deletes it. Without that, it is for the user to delete.
};

// What a job manager tells of a job. Counts of rows are since the current attempt began.
struct JobInfo {
  struct CheckpointInfo {
    CheckpointId id;
    WallTime completed;
    Millis duration = 0ms;
    uint64_t bytes = 0;
    uint64_t uploaded_bytes = 0;
  };
  struct Failure {
    WallTime time;
    Error error;
  };

  struct SavepointInfo {
    std::string request_id;
    std::string path;  // Empty until it is complete, and the job has ended if it was to stop.
    std::optional<Error> error;
  };

  // Nothing while the savepoint is under way. Throws what it failed with.
  std::optional<std::string> SavepointPath(const std::string& request_id) const {
    for (const SavepointInfo& savepoint : savepoints) {
      if (savepoint.request_id != request_id) continue;
      if (savepoint.error) throw Error(*savepoint.error);
      return savepoint.path.empty() ? std::nullopt : std::optional(savepoint.path);
    }
    throw Error(Fault::kEnvironment, "the job manager knows of no such savepoint request; it may have restarted");
  }

  std::string id;
  std::string name;
  JobStatus status = JobStatus::kCreated;
  WallTime submitted;
  WallTime ended;
  uint32_t attempt = 0;
  std::string waiting_for;        // In words, if the job cannot run yet.
  std::vector<Failure> failures;  // The latest few, oldest first.
  std::string checkpoint_directory;
  std::optional<RetainedCheckpoint> retained_checkpoint;
  CheckpointId restored_checkpoint;
  uint64_t completed_checkpoints = 0;
  std::optional<CheckpointInfo> last_checkpoint;
  std::vector<SavepointInfo> savepoints;  // The latest few, oldest first.
  std::vector<NodeInfo> nodes;

  std::string sql;
  bool is_query = false;
  std::optional<uint64_t> named_plan;  // If it has a pipeline.name, a digest of what it computes.
  bool has_own_checkpoint = false;     // Whether it has come beyond the state that it was started from, or may have.
  std::string stopped_at;              // The savepoint with which it was stopped.

  // The monitor fills in the members below, and `nodes`.
  bool is_bounded = false;
  WallTime status_since;
  uint64_t restarts = 0;
  uint64_t failed_checkpoints = 0;
  std::vector<CheckpointAttempt> checkpoint_history;  // The latest few, oldest first.
  std::vector<TrendPoint> trend;                      // Oldest first.
  std::vector<Diagnosis> diagnoses;                   // The most fundamental first.
};

}  // namespace millrace
