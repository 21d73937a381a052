#include "jobmanager/upgrade/upgrades.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/log.h"
#include "core/settings/job_settings.h"
#include "jobmanager/ended_jobs.h"
#include "jobmanager/job/job_setup.h"
#include "jobmanager/named_jobs.h"
#include "jobmanager/restore/state_fit.h"
#include "jobmanager/upgrade/job_watch.h"
#include "jobmanager/upgrade/kafka_sink_edits.h"
#include "jobmanager/upgrade/rehearsal.h"
#include "jobmanager/upgrade/rehearsal_graph.h"
#include "jobmanager/upgrade/upgrade.h"
#include "proto/convert.h"

namespace millrace {
namespace {

constexpr Millis kBetweenLooksAtClient = 100ms;

// As a job stores it: what was asked of this one statement is no setting of the job.
pb::JobGraph AsStored(pb::JobGraph graph) {
  graph.mutable_settings()->erase(std::string(setting::kApply.key));
  graph.mutable_settings()->erase(std::string(setting::kDryRun.key));
  RemoveStorageSettings(graph);
  return graph;
}

// Why the graph cannot go on from the state, with the consent that its settings give.
std::optional<Error> FindStateObstacle(const pb::JobGraph& graph, pb::Manifest state, FileSystem& files) {
  pb::StoredJob job;
  *job.mutable_graph() = graph;
  if (SlotsNeeded(graph) > state.key_groups()) {
    return Error(Fault::kQuery,
                 fmt::format("its {} key groups are the most parallelism that it allows", state.key_groups()));
  }
  const std::vector<StateFate> fates = FitState(job, state, files);
  try {
    RequireConsent(fates, RestoreConsent(FromProto(graph.settings())));
  } catch (const Error& error) {
    return error;
  }
  return std::nullopt;
}

}  // namespace

Upgrades::Upgrades(JobManager& manager, const JobStore& store, CodeArchive& archive,
                   std::vector<pb::StoredUpgrade> stored)
    : manager_(manager), store_(store), archive_(archive) {
  for (pb::StoredUpgrade& upgrade : stored) {
    log::Info("carrying on the upgrade of '{}'", Sample(upgrade.new_graph().name()));
    // A record that could not be removed may be followed by another of its name.
    std::shared_ptr<void> turn = TakeTurn(upgrade.new_graph().name(), [] { return false; });
    Run(std::move(upgrade), std::move(turn));
  }
}

// Null if it is not wanted any more.
std::shared_ptr<void> Upgrades::TakeTurn(const std::string& name, const std::function<bool()>& is_wanted) {
  std::unique_lock lock(mutex_);
  while (!taken_names_.insert(name).second) {
    if (!is_wanted()) return nullptr;
    turn_ended_.wait_for(lock, kBetweenLooksAtClient);
  }
  return {this, [this, name](void*) {
            const std::lock_guard end_lock(mutex_);
            taken_names_.erase(name);
            upgraded_names_.erase(name);
            turn_ended_.notify_all();
          }};
}

void Upgrades::RequireNone(const std::string& name) {
  const std::lock_guard lock(mutex_);
  if (!upgraded_names_.contains(name)) return;
  throw Error(Fault::kTransient, fmt::format("the job '{}' is being upgraded", Sample(name)),
              "try again when that is done");
}

Upgrades::Applied Upgrades::Apply(const Request& request) try {
  const pb::JobGraph& graph = *request.plans.front();
  if (!NamedJobs::HasName(graph)) {
    throw Error(Fault::kQuery, "a job that is applied needs a name", "put SET 'pipeline.name' = '…' before its INSERT");
  }
  std::shared_ptr<void> turn = TakeTurn(graph.name(), request.is_wanted);
  if (!turn) return {};
  Plan plan = MakePlan(request);
  if (request.is_dry_run || plan.applied.action == "unchanged") return plan.applied;
  if (!plan.upgrade) {
    plan.applied.job_id = manager_.Submit(AsStored(graph), {}, request.submitter).job_id;
    turn.reset();
    AwaitGoodStart(manager_, plan.applied.job_id, request.is_wanted);
    return plan.applied;
  }

  const pb::StoredUpgrade& upgrade = *plan.upgrade;
  archive_.Add(upgrade.new_graph(), [&] { store_.AddUpgrade(upgrade); });
  std::future<std::optional<Error>> end = Run(upgrade, std::move(turn));
  while (end.wait_for(kBetweenLooksAtClient) != std::future_status::ready) {
    if (!request.is_wanted()) return {};
  }
  if (std::optional<Error> failure = end.get()) throw *std::move(failure);
  plan.applied.job_id = upgrade.new_id();
  return plan.applied;
} catch (const UpgradeInterrupted&) {
  throw Error(Fault::kTransient, "the job manager is stopping");
}

Upgrades::Plan Upgrades::MakePlan(const Request& request) {
  const pb::JobGraph& graph = *request.plans.front();
  const std::optional<NameComparison> running = manager_.CompareWithNamed(request.plans);
  if (running && running->differences.empty()) return {{"unchanged", running->job_id}};
  const std::vector<JobInfo> jobs = manager_.ListJobs();
  const JobInfo* old = LastJobNamed(jobs, graph.name());
  if (old == nullptr) return {{"start", {}, SavepointOf(graph).empty() ? "" : "from " + SavepointOf(graph)}};
  if (old->status == JobStatus::kFinished && old->stopped_at.empty()) {
    if (!graph.bounded() && !old->savepoints.empty()) {
      throw Error(Fault::kQuery, fmt::format("the job '{}' has been drained, and cannot go on", Sample(old->name)),
                  fmt::format("to start afresh, run `millrace jobs dismiss {}` first", old->id));
    }
    if (old->named_plan == NamedJobs::DigestOf(graph)) return {{"unchanged", old->id, "it has finished"}};
    return {{"start", old->id, "an earlier version has finished"}};
  }

  Plan plan{{"upgrade", old->id}, pb::StoredUpgrade()};
  if (running) {
    plan.applied.detail = fmt::to_string(fmt::join(running->differences, "; "));
  } else {
    plan.applied = {"resume", old->id, "from " + ResumePointOf(*old)};
  }
  plan.upgrade->set_old_id(old->id);
  plan.upgrade->set_new_id(RandomId());
  plan.upgrade->set_rollback_id(RandomId());
  if (const std::optional<LiveJob> live = manager_.Inspect(old->id))
    *plan.upgrade->mutable_old_graph() = live->definition.graph();
  PlanState(request, *old, plan);
  return plan;
}

void Upgrades::PlanState(const Request& request, const JobInfo& old, Plan& plan) {
  pb::StoredUpgrade& upgrade = *plan.upgrade;
  // A job's first manifest does not say which tables its operators have.
  if (!old.has_own_checkpoint) TakeCheckpoint(manager_, old.id);
  const pb::Manifest state = NewestStateOf(manager_, old.id);
  const uint32_t old_slots = old.status == JobStatus::kRunning ? SlotsNeeded(upgrade.old_graph()) : 0;
  const RestoreConsent consent(FromProto(request.plans.front()->settings()));
  if (!consent.drops_state && !consent.trusts_edits) RequireSameTopicKeys(upgrade.old_graph(), *request.plans.front());
  std::optional<Error> obstacle;
  if (store_.IsOverwritten(old.id)) obstacle.emplace(Fault::kQuery, "a rebuild that failed has changed its sinks");
  for (const pb::JobGraph* graph : obstacle ? std::vector<const pb::JobGraph*>() : request.plans) {
    std::optional<Error> found = FindStateObstacle(*graph, state, manager_.files());
    if (!found) {
      if (old_slots > 0) RequireSlots(*graph, old_slots);
      *upgrade.mutable_new_graph() = AsStored(*graph);
      return;
    }
    if (!obstacle) obstacle = std::move(found);
  }
  if (!request.may_rebuild) {
    throw Error(obstacle->fault(),
                fmt::format("the edit of '{}' cannot keep its state: {}", Sample(old.name), obstacle->what()),
                "give --rebuild to replay its sources beside the running job, or --trust-edits if the edit is to apply "
                "only to rows that are read from now on");
  }

  RequireAllTopicColumns(upgrade.old_graph(), *request.plans.front());
  *upgrade.mutable_new_graph() = AsStored(*request.plans.front());
  upgrade.set_rehearsal_id(RandomId());
  const Rehearsal rehearsal(manager_, upgrade.rehearsal_id(), upgrade.new_graph());
  for (const JobInfo& job : manager_.ListJobs()) {
    const std::optional<LiveJob> other = job.id != old.id ? manager_.Inspect(job.id) : std::nullopt;
    if (other) RequireOwnUpsertSinks(upgrade.new_graph(), other->definition.graph(), job.id);
  }
  rehearsal.StartPositions(state);
  if (old_slots > 0) RequireSlots(rehearsal.graph(), 0);
  plan.applied.action = "rebuild";
}

void Upgrades::RequireSlots(const pb::JobGraph& graph, uint32_t freed) {
  uint32_t at_hand = freed;
  for (const WorkerInfo& worker : manager_.ListWorkers()) at_hand += worker.free_slots;
  if (SlotsNeeded(graph) <= at_hand) return;
  throw Error(
      Fault::kEnvironment,
      fmt::format("'{}' would need {} slots, and can have {}", Sample(graph.name()), SlotsNeeded(graph), at_hand),
      "start more task managers first");
}

std::future<std::optional<Error>> Upgrades::Run(pb::StoredUpgrade upgrade, std::shared_ptr<void> turn) {
  const std::string name = upgrade.new_graph().name();
  {
    const std::lock_guard lock(mutex_);
    upgraded_names_.insert(name);
  }
  const auto end = std::make_shared<std::promise<std::optional<Error>>>();
  threads_.Post([this, name, end, upgrade = std::move(upgrade), turn = std::move(turn)]() mutable {
    std::optional<Error> failure;
    try {
      // Neither the session nor the old job holds the users' code for as long as it is needed.
      const auto code = std::array{archive_.Load(upgrade.new_graph()), archive_.Load(upgrade.old_graph())};
      failure = CarryOut(upgrade, manager_, store_);
      store_.RemoveUpgrade(upgrade);
    } catch (const UpgradeInterrupted&) {
      failure = Error(Fault::kTransient, "the job manager is stopping, and the next one carries the upgrade on");
    } catch (...) {
      failure = CurrentError();
    }
    if (failure) log::Warning("the upgrade of '{}': {}", Sample(name), failure->what());
    turn.reset();
    end->set_value(failure);
  });
  return end->get_future();
}

}  // namespace millrace
