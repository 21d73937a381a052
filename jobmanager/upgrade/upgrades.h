#pragma once

#include <condition_variable>
#include <functional>
#include <future>
#include <mutex>
#include <set>
#include <string>

#include "core/process/thread_pool.h"
#include "jobmanager/job_manager.h"
#include "jobmanager/store/code_archive.h"
#include "jobmanager/store/job_store.h"

namespace millrace {

// Makes a cluster run what an INSERT says, under its pipeline.name. An upgrade is stored before its first step and runs
// on a thread of the job manager, so it goes on whatever becomes of the client. Safe from any thread.
class Upgrades {
 public:
  // Carries on the stored upgrades.
  Upgrades(JobManager& manager, const JobStore& store, CodeArchive& archive, std::vector<pb::StoredUpgrade> stored);

  struct Request {
    std::vector<const pb::JobGraph*> plans;  // The statement's own, and then those that earlier releases made of it.
    Submitter submitter;
    bool may_rebuild = false;
    bool is_dry_run = false;
    std::function<bool()> is_wanted;  // Whether anyone still waits for the answer.
  };

  struct Applied {
    std::string action;  // "unchanged", "start", "resume", "upgrade" or "rebuild".
    std::string job_id;  // In a dry run, that of the job which has the name now, if one has.
    std::string detail;
  };

  // Waits for any upgrade of that name, and then for its own. Throws if the edit is refused or the upgrade fails.
  Applied Apply(const Request& request);

  // Throws if a job of that name is being replaced.
  void RequireNone(const std::string& name);

 private:
  struct Plan {
    Applied applied;
    std::optional<pb::StoredUpgrade> upgrade;
  };

  std::shared_ptr<void> TakeTurn(const std::string& name, const std::function<bool()>& is_wanted);
  Plan MakePlan(const Request& request);
  void PlanState(const Request& request, const JobInfo& old, Plan& plan);
  void RequireSlots(const pb::JobGraph& graph, uint32_t freed);
  std::future<std::optional<Error>> Run(pb::StoredUpgrade upgrade, std::shared_ptr<void> turn);

  JobManager& manager_;
  const JobStore& store_;
  CodeArchive& archive_;
  std::mutex mutex_;
  std::condition_variable turn_ended_;
  std::set<std::string> taken_names_;  // Those that are being planned or upgraded.
  std::set<std::string> upgraded_names_;
  ThreadPool threads_{"upgrade"};
};

}  // namespace millrace
