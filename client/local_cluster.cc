#include "client/local_cluster.h"

#include "core/settings/process_settings.h"
#include "core/version.h"
#include "jobmanager/worker_pool.h"

namespace millrace {

LocalCluster::LocalCluster(const Settings& settings, const std::string& data_directory, WorkerOptions worker)
    : temporary_(data_directory.empty() ? std::make_unique<TemporaryDirectory>() : nullptr),
      directory_(temporary_ ? temporary_->path() : LocalPath(data_directory)),
      manager_({.data_directory = directory_, .settings = settings, .files = worker.files}) {
  // Tasks are threads, so one process has as many slots as its jobs ask for.
  constexpr uint32_t kSlots = 1 << 20;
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
}

LocalCluster::~LocalCluster() {
  for (const JobInfo& job : manager_.ListJobs()) manager_.Cancel(job.id);
  for (const JobInfo& job : manager_.ListJobs()) manager_.FindJob(job.id, /*max_wait=*/1min);
  manager_.RemoveWorker(membership_, "the process ends");
}

}  // namespace millrace
