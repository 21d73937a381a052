#include <fmt/format.h>

#include "client/engine.h"
#include "client/local_cluster.h"
#include "connectors/kafka/login/kerberos_settings.h"
#include "core/settings/helper_settings.h"
#include "core/settings/process_settings.h"
#include "jobmanager/gateway/session.h"
#include "taskmanager/worker.h"

namespace millrace {
namespace {

constexpr Millis kWait = 100ms;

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
      : cluster_(settings, data_directory, std::move(worker)),
        manager_(cluster_.manager()),
        session_(SessionEnvironment{.manager = manager_, .jar_folder = std::string(settings.Get(setting::kJarFolder))},
                 settings) {}

  std::unique_ptr<Statement> Execute(const std::string& sql, uint32_t first_line) override {
    return std::make_unique<LocalStatement>(session_, session_.Execute({sql, first_line}));
  }

  std::vector<std::string> Complete(const std::string& sql, size_t position) override {
    return session_.Complete(sql, position);
  }

  JobInfo AwaitJob(const std::string& job_id) override {
    if (auto job = manager_.FindJob(job_id, kWait)) return *std::move(job);
    throw Error(Fault::kQuery, fmt::format("there is no job '{}'", Sample(job_id)));
  }

  void CancelJob(const std::string& job_id, Millis grace) override { manager_.Cancel(job_id, grace); }
  void DismissJob(const std::string& job_id) override { manager_.Dismiss(job_id); }

  std::string StartSavepoint(const std::string& job_id, const SavepointRequest& request) override {
    return manager_.StartSavepoint(job_id, request);
  }
  void RescaleJob(const std::string& job_id, uint32_t parallelism) override {
    manager_.Rescale(job_id, parallelism);
    while (!manager_.IsRescaled(job_id, parallelism)) manager_.FindJob(job_id, kWait);
  }
  std::vector<JobInfo> ListJobs() override {
    cluster_.ReportMetrics();
    return manager_.ListJobs();
  }

 private:
  LocalCluster cluster_;
  JobManager& manager_;
  Session session_;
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
