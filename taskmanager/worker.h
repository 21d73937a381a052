#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "connectors/connector.h"
#include "core/process/thread_pool.h"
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

  // Gives a piece of a job's jar or Python file, by its digest. Null if the job manager is in this process.
  std::function<std::string(const std::string& digest, uint64_t offset)> read_code;
  TaskLease lease;  // Held while the job manager is heard from.

  // The seams at which tests inject faults.
  FileSystem* files = &Storage();
  std::function<std::unique_ptr<SourceReader>(std::unique_ptr<SourceReader>, const ConnectorContext&)> wrap_source;
};

// A task manager, apart from how it reaches the job manager: it runs the attempts that it is sent. Safe from any
// thread. No call waits for a task, a disk or a user's code: each attempt is set up and torn down on a thread of its
// own, so one that hangs holds up neither the heartbeats nor another job.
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
  struct Deployed;

  // These require the lock.
  void Deploy(const AttemptId& id, const pb::ManagerMessage& message);
  void Stop(const AttemptId& id);

  // These run in the background.
  void SetUp(const AttemptId& id, const pb::ManagerMessage& message, Deployed& deployed);
  void TearDown(const AttemptId& id, std::shared_ptr<Attempt> attempt);
  void CopyFiles(const pb::ManagerMessage& message, uint64_t connection);
  void RemoveOtherCopies(const pb::ManagerMessage& message);

  WorkerOptions options_;
  std::function<void(pb::WorkerMessage)> send_;
  MemoryBudget budget_;
  std::mutex mutex_;
  std::map<AttemptId, std::shared_ptr<Deployed>> attempts_;
  std::atomic<uint64_t> connection_ = 0;  // Grows when the job manager is lost, which calls off its copies.
  ThreadPool copy_remover_{"old copies", 1};
  ThreadPool background_{"worker"};
};

}  // namespace millrace
