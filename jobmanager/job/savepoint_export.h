#pragma once

#include <functional>
#include <future>
#include <string>
#include <vector>

#include "connectors/task_lease.h"
#include "io/file.h"
#include "proto/control.pb.h"
#include "proto/job_store.pb.h"

namespace millrace {

// Turns a completed checkpoint into a savepoint. Each task manager copies the files of its own subtasks, and the job
// manager writes the manifest. The job manager also copies any share that a task manager does not: that one may have
// died, or may not reach the folder, which need be on no disk but the job manager's.
struct SavepointExport {
  // Asks the task manager to copy. The future is broken if the task manager is lost before it answers.
  using AskWorker = std::function<std::future<pb::WorkerMessage::CopiedFiles>(const std::string& worker,
                                                                              pb::ManagerMessage::FileCopy request)>;

  pb::StoredJob job;
  pb::Manifest checkpoint;           // Its files must not be deleted meanwhile.
  std::vector<std::string> workers;  // Of each slot, at the checkpoint.
  std::string directory;             // The savepoint becomes a new folder in this one.
  TaskLease may_publish;             // The export waits for the checkpoint's output only while this is held.
  TaskLease is_wanted;
  AskWorker ask_worker;
};

// Waits for storage, sinks and task managers. Returns the savepoint's folder. A failure leaves nothing behind.
std::string ExportSavepoint(SavepointExport request, FileSystem& files);

// Throws unless a savepoint could be written there.
void TrySavepointFolder(const std::string& directory, FileSystem& files);

}  // namespace millrace
