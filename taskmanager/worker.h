#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "connectors/connector.h"
#include "core/process/work_queue.h"
#include "io/storage.h"
#include "state/memory_budget.h"
#include "taskmanager/exchange/network.h"

namespace millrace {

class Attempt;
namespace pb {
class ManagerMessage;
class WorkerMessage;
}  // namespace pb

struct WorkerOptions {
  std::string id;
  std::string state_directory;   // For working state only. Nothing in it is needed after a restart.
  std::string copies_directory;  // For each job, what it has uploaded from here. Empty to keep none.
  size_t memory_bytes = 0;       // As MemoryBudget takes it.
  Network* network = nullptr;    // Null if there is no other task manager.

  TaskLease lease;  // Held while the job manager is heard from.

  // The seams at which tests inject faults.
  FileSystem* files = &Storage();
  std::function<std::unique_ptr<SourceReader>(std::unique_ptr<SourceReader>, const ConnectorContext&)> wrap_source;
};

// A task manager, apart from how it reaches the job manager: it runs the attempts that it is sent. Safe from any
// thread, and no call waits for a task.
class Worker {
 public:
  // `send` is called from many threads, and must not call back.
  Worker(WorkerOptions options, std::function<void(pb::WorkerMessage)> send);
  // Stops every attempt, and waits for them.
  ~Worker();

  void Handle(const pb::ManagerMessage& message);
  // Sends the metrics of each attempt.
  void ReportMetrics();
  size_t budget_bytes() const { return budget_.total_bytes(); }
  // For when the job manager is lost: it will start its jobs again, perhaps elsewhere.
  void StopAll();

 private:
  void Deploy(const AttemptId& id, const pb::ManagerMessage& message);
  void Stop(const AttemptId& id);
  void RemoveOtherCopies(const pb::ManagerMessage& message);

  WorkerOptions options_;
  std::function<void(pb::WorkerMessage)> send_;
  MemoryBudget budget_;
  std::mutex mutex_;
  std::map<AttemptId, std::shared_ptr<Attempt>> attempts_;
  WorkQueue reaper_{"reaper"};
};

}  // namespace millrace
