#include <fmt/format.h>

#include "client/engine.h"
#include "connectors/kafka/login/kerberos_settings.h"
#include "core/settings/helper_settings.h"
#include "core/settings/process_settings.h"
#include "core/version.h"
#include "io/directories.h"
#include "jobmanager/gateway/session.h"
#include "jobmanager/worker_pool.h"
#include "taskmanager/worker.h"

namespace millrace {
namespace {

constexpr Millis kWait = 100ms;
// Tasks are threads, so one process has as many slots as its jobs ask for.
constexpr uint32_t kSlots = 1 << 20;

class LocalStatement final : public Statement {
 public:
  LocalStatement(Session& session, Session::Started started) : session_(session), started_(std::move(started)) {}
  ~LocalStatement() override { session_.Close(started_.handle); }

  ResultPage Next() override {
    ResultPage page = started_.operation->Fetch(number_, kWait);
    number_ += page.state != ResultPage::State::kNotReady;
    return page;
  }

 private:
  Session& session_;
  Session::Started started_;
  uint64_t number_ = 0;
};

class LocalEngine final : public Engine {
 public:
  LocalEngine(const Settings& settings, const std::string& data_directory, WorkerOptions worker)
      : temporary_(data_directory.empty() ? std::make_unique<TemporaryDirectory>() : nullptr),
        directory_(temporary_ ? temporary_->path() : LocalPath(data_directory)),
        manager_({.data_directory = directory_, .settings = settings, .files = worker.files}) {
    ConfigureStorage(settings);
    pb::Hello hello;
    hello.set_version(std::string(kVersion));
    worker.id = "local";
    hello.set_worker_id(worker.id);
    hello.set_slots(kSlots);
    worker.state_directory = directory_ + "/state";
    worker.memory_bytes = settings.Get(setting::kMemoryBudget);
    worker_.emplace(std::move(worker),
                    [this](pb::WorkerMessage message) { manager_.HandleMessage(membership_, std::move(message)); });
    to_worker_.emplace("to worker");
    membership_ =
        manager_.AddWorker(hello, {[this](pb::ManagerMessage message) {
                             to_worker_->Post([this, message = std::move(message)] { worker_->Handle(message); });
                           }});
    session_.emplace(
        SessionEnvironment{.manager = manager_, .jar_folder = std::string(settings.Get(setting::kJarFolder))},
        settings);
  }

  ~LocalEngine() override {
    session_.reset();
    for (const JobInfo& job : manager_.ListJobs()) manager_.Cancel(job.id);
    for (const JobInfo& job : manager_.ListJobs()) manager_.FindJob(job.id, /*max_wait=*/1min);
    manager_.RemoveWorker(membership_, "the process ends");
  }

  std::unique_ptr<Statement> Execute(const std::string& sql, uint32_t first_line) override {
    return std::make_unique<LocalStatement>(*session_, session_->Execute({sql, first_line}));
  }

  std::vector<std::string> Complete(const std::string& sql, size_t position) override {
    return session_->Complete(sql, position);
  }

  JobInfo AwaitJob(const std::string& job_id) override {
    if (auto job = manager_.FindJob(job_id, kWait)) return *std::move(job);
    throw Error(Fault::kQuery, fmt::format("there is no job '{}'", Sample(job_id)));
  }

  void CancelJob(const std::string& job_id, Millis grace) override { manager_.Cancel(job_id, grace); }
  std::string StartSavepoint(const std::string& job_id, const SavepointRequest& request) override {
    return manager_.StartSavepoint(job_id, request);
  }
  void RescaleJob(const std::string& job_id, uint32_t parallelism) override {
    manager_.Rescale(job_id, parallelism);
    while (!manager_.IsRescaled(job_id, parallelism)) manager_.FindJob(job_id, kWait);
  }
  std::vector<JobInfo> ListJobs() override {
    worker_->ReportMetrics();  // No heartbeat carries them here.
    return manager_.ListJobs();
  }

 private:
  std::unique_ptr<TemporaryDirectory> temporary_;
  std::string directory_;
  JobManager manager_;
  uint64_t membership_ = 0;
  std::optional<Worker> worker_;
  std::optional<WorkQueue> to_worker_;
  std::optional<Session> session_;
};

}  // namespace

std::unique_ptr<Engine> StartLocalEngine(const Settings& settings, const std::string& data_directory) {
  return StartLocalEngine(settings, data_directory, {});
}

std::unique_ptr<Engine> StartLocalEngine(const Settings& settings, const std::string& data_directory,
                                         WorkerOptions worker) {
  connectors::kafka::ConfigureKerberos(settings);
  return std::make_unique<LocalEngine>(settings, data_directory, std::move(worker));
}

}  // namespace millrace
