#pragma once

#include <functional>
#include <memory>
#include <string>

#include "core/data/key_groups.h"
#include "core/process/work_queue.h"
#include "core/settings/settings.h"
#include "proto/control.pb.h"
#include "state/checkpoints/checkpoint_files.h"
#include "taskmanager/operators/operator.h"
#include "taskmanager/task/input_watermarks.h"
#include "taskmanager/task/snapshot_uploader.h"
#include "taskmanager/worker.h"

namespace millrace {

namespace functions {
class JobHelpers;
}

// What the tasks of one attempt in one process share. It does not change while they run.
struct AttemptContext {
  const WorkerOptions& worker;
  MemoryBudget& budget;
  pb::Deployment deployment;
  Settings settings;
  KeyGroups key_groups;
  ConnectorContext connector;  // Each node fills in its operator id and its subtask.
  std::string state_directory;
  CheckpointFiles checkpoint_files;

  // Safe from any thread.
  std::function<void(pb::WorkerMessage)> report;
  std::function<void(const Error&)> fail;
  SnapshotUploader& uploader;
  ResultSender send_results;
  functions::JobHelpers& helpers;

  std::vector<TimeOrigin> time_origins = TimeOriginsOf(graph());

  const pb::JobGraph& graph() const { return deployment.graph(); }
  bool StoresCheckpoints() const { return !deployment.checkpoint_directory().empty(); }
  uint32_t ParallelismOf(const pb::Node& node) const {
    return graph().stages(static_cast<int>(node.stage())).parallelism();
  }
};

}  // namespace millrace
