#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/settings/settings.h"
#include "jobmanager/gateway/result_page.h"
#include "jobmanager/job/job_status.h"

namespace millrace {

// A statement that has been sent. Destroying it cancels its query, but not its INSERT.
class Statement {
 public:
  virtual ~Statement() = default;
  // Waits a fraction of a second at most. Throws what the statement or its query failed with.
  virtual ResultPage Next() = 0;
};

// One SQL session, in this process or on a cluster. Used by one thread.
class Engine {
 public:
  virtual ~Engine() = default;

  // The statement must not outlive the engine.
  virtual std::unique_ptr<Statement> Execute(const std::string& sql, uint32_t first_line) = 0;

  // Tells that all the statements to come are those of one script, and are not typed one by one.
  virtual void BeginScript() {}

  // What could stand in place of the word that ends at the byte `position`.
  virtual std::vector<std::string> Complete(const std::string& sql, size_t position) = 0;
  // Keeps a session that is not in use from being closed. Never fails.
  virtual void KeepAlive() {}

  // Waits a fraction of a second at most for the job to end.
  virtual JobInfo AwaitJob(const std::string& job_id) = 0;
  // Does not wait. In this process, a job that is given a grace first publishes its output so far.
  virtual void CancelJob(const std::string& job_id, Millis grace) = 0;
  // Has the job manager forget a job that has ended.
  virtual void DismissJob(const std::string& job_id) = 0;

  // Does not wait. Returns the id that JobInfo::SavepointPath takes.
  virtual std::string StartSavepoint(const std::string& job_id, const SavepointRequest& request) = 0;
  // Waits until the job runs at that parallelism.
  virtual void RescaleJob(const std::string& job_id, uint32_t parallelism) = 0;
  virtual std::vector<JobInfo> ListJobs() = 0;

  // Whether the job manager has ever answered, and whether it still has the session. It may ask.
  enum class Contact : uint8_t { kNone, kLost, kKept };
  virtual Contact contact() { return Contact::kKept; }
};

struct Security;
struct WorkerOptions;

// A job manager and a task manager in this process. Without a data directory they use a temporary one.
std::unique_ptr<Engine> StartLocalEngine(const Settings& settings, const std::string& data_directory);
// For tests, which fill in the worker's seams.
std::unique_ptr<Engine> StartLocalEngine(const Settings& settings, const std::string& data_directory,
                                         WorkerOptions worker);

// Takes the job manager's REST address. The settings go on top of the cluster's own.
std::unique_ptr<Engine> ConnectToCluster(std::string url, const Settings& settings, const Security& security);
// With the token and the authorities that the environment names.
std::unique_ptr<Engine> ConnectToCluster(std::string url);

}  // namespace millrace
