#include "jobmanager/job_manager.h"

#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>

#include <algorithm>
#include <list>
#include <map>
#include <set>

#include "core/log.h"
#include "core/process/thread_pool.h"
#include "core/process/work_queue.h"
#include "core/settings/job_settings.h"
#include "core/settings/process_settings.h"
#include "core/version.h"
#include "io/code_store.h"
#include "io/confinement.h"
#include "jobmanager/ended_jobs.h"
#include "jobmanager/job/job.h"
#include "jobmanager/job/job_ending.h"
#include "jobmanager/job/job_setup.h"
#include "jobmanager/job/savepoints.h"
#include "jobmanager/named_jobs.h"
#include "jobmanager/store/code_archive.h"
#include "jobmanager/store/takeover.h"
#include "jobmanager/upgrade/job_watch.h"
#include "jobmanager/upgrade/upgrades.h"
#include "proto/convert.h"

namespace millrace {
namespace {

// A job that is lent a checkpoint as it is submitted may take this long to be there.
constexpr Millis kLongestSubmission = 2min;
constexpr std::chrono::seconds kLongestWaitForName(60);
constexpr Millis kLongestSleep = 1s;
constexpr std::chrono::seconds kBetweenStorageChecks(1);
constexpr Millis kBetweenTriesToDelete = 1min;
constexpr int kLeastHeartbeatsPerTimeout = 4;
// After a restart, the first task manager to come back should not be given every job.
constexpr Millis kWaitForReturningWorkers = 1500ms;

void CheckStatePaths(const pb::JobGraph& graph) {
  const Settings settings = FromProto(graph.settings());
  for (const auto& [path, use] : {std::pair{setting::kCheckpointDirectory, PathUse::kSaveState},
                                  {setting::kSavepointDirectory, PathUse::kSaveState},
                                  {setting::kRecoveryPath, PathUse::kRestoreState}}) {
    if (!settings.Get(path).empty()) CheckAllowed(settings.Get(path), use);
  }
}

// When a retained checkpoint is to be deleted.
struct Deletion {
  std::string job_id;
  std::string directory;
};

}  // namespace

// All its members are under one lock. Nothing waits for storage or the network while holding it.
class JobManager::Impl {
 public:
  explicit Impl(JobManagerOptions chosen) : options(std::move(chosen)) {
    if (options.is_cluster) {
      store.emplace(*options.files, options.data_directory, [this](const Error& error) {
        Suspend();
        if (options.on_deposed) options.on_deposed(error);
      });
      archive.emplace(*store, options.data_directory);
      Resume();
      archive->Sweep();
    }
    clock = std::thread([this] { KeepTime(); });
    if (store) storage_watcher = std::thread([this] { WatchStorage(); });
  }

  ~Impl() {
    Suspend();
    clock.join();
    if (storage_watcher.joinable()) storage_watcher.join();
    jobs.clear();
  }

  void Suspend() {
    const std::lock_guard lock(mutex);
    is_closing = true;
    workers.members().clear();
    closing.notify_all();
    changed.notify_all();
  }

  void Resume() {
    Inheritance inheritance = TakeOver(*store, options.data_directory, files());
    for (auto& [job, newest] : inheritance.jobs) {
      log::Info("resuming job {}", job.id());
      const std::vector<std::shared_ptr<const StoredCode>> code = archive->Load(job.graph());
      named.Add(job.id(), job.graph(), {});
      if (newest) SetParallelism(*job.mutable_graph(), ParallelismAt(*newest, job.graph()));
      Add(std::move(job), newest, nullptr);
      slots_open_at = SteadyTime::Now() + kWaitForReturningWorkers;
    }
    inherited_upgrades = std::move(inheritance.upgrades);
    for (const pb::StoredOutcome& outcome : inheritance.outcomes) ended.push_back(InfoOf(outcome));
    for (const auto& [id, retained] : inheritance.retained) {
      const auto info = std::ranges::find(ended, id, &JobInfo::id);
      if (info != ended.end()) info->retained_checkpoint = retained;
      ScheduleDeletion(id, retained);
    }
    ended.sort([](const JobInfo& a, const JobInfo& b) { return a.ended < b.ended; });
  }

  // Without a manifest, the job waits until it can read one.
  void Add(pb::StoredJob job, const std::optional<pb::Manifest>& newest, std::shared_ptr<ResultBuffer> results) {
    JobLifecycle::Options lifecycle =
        LifecycleOptions(job, newest ? newest->attempt() : 0, options.is_cluster, SteadyTime::Now());
    if (!newest) {
      lifecycle.awaits_recovery = true;
      lifecycle.slot_deadline = SteadyTime::Never();
    }
    Job::Environment environment{workers,
                                 files(),
                                 term(),
                                 store && !results ? &*store : nullptr,
                                 store ? options.data_directory + "/savepoints" : "",
                                 [this](const std::function<void()>& work) { Change(work); }};
    // Its session may let go of them.
    for (const pb::CodeFile& file : job.graph().code())
      code_of_jobs[job.id()].push_back(StoredCode::Find(file.digest()));
    jobs.push_back(std::make_unique<Job>(std::move(job), newest.value_or(pb::Manifest()), std::move(lifecycle),
                                         std::move(results), std::move(environment)));
  }

  FileSystem& files() const { return store ? store->files() : *options.files; }
  Term term() const { return store ? store->term() : Term(); }

  // If that fails the job may have been stored all the same, and must not turn up later.
  void Store(const pb::StoredJob& job) try { store->Add(job); } catch (const Error& failure) {
    try {
      RecoveryPoint(files(), job.checkpoint_directory(), term()).Amend([](pb::Manifest& manifest) {
        manifest.mutable_execution()->set_outcome(std::string(NameOf(JobStatus::kCanceled)));
      });
      store->Remove(job.id());
      files().Remove(job.checkpoint_directory());
    } catch (const Error&) {
      throw Error(failure.fault(), failure.what(), "the job may start yet: look for it with `millrace jobs list`");
    }
    throw;
  }

  // Runs what may move a deadline, free a slot or end a job.
  void Change(const std::function<void()>& work) {
    const std::lock_guard lock(mutex);
    if (is_closing) return;
    work();
    changed.notify_all();
  }

  void KeepTime() {
    NameThisThread("job manager");
    for (std::unique_lock lock(mutex); !is_closing;) {
      const SteadyTime now = SteadyTime::Now();
      DropSilentWorkers(now);
      SteadyTime next = now < slots_open_at ? slots_open_at : now + kLongestSleep;
      for (const auto& job : jobs) next = std::min(next, job->Advance(now >= slots_open_at));
      for (auto& [id, member] : workers.members()) Advise(member);
      EndLoans(now);
      if (!RetireOneJob()) changed.wait_for(lock, next - now);
    }
  }

  void EndLoans(SteadyTime now) {
    for (const auto& job : jobs) {
      job->EndLoans([&](const std::string& reader, SteadyTime since) {
        const JobInfo* info = FindInfo(reader);
        return info != nullptr ? HasEnded(info->status) : now - since > kLongestSubmission;
      });
    }
  }

  void WatchStorage() {
    NameThisThread("storage watcher");
    std::unique_lock lock(mutex);
    while (!closing.wait_for(lock, kBetweenStorageChecks, [&] { return is_closing; })) {
      DeleteExpiredCheckpoints();
      lock.unlock();
      NoticeOtherVolume();
      lock.lock();
    }
  }

  // A job manager that has started in an empty mount point must make way once the volume is there.
  void NoticeOtherVolume() const try {
    if (options.data_directory.starts_with('/')) store->RequireTerm();
  } catch (const Error&) {
    // This job manager has been deposed, which ends the process, or its volume is away, which its jobs report.
  }

  void ScheduleDeletion(const std::string& job_id, const RetainedCheckpoint& retained) {
    if (retained.expires) deletions.insert({*retained.expires, {job_id, retained.directory}});
  }

  void DeleteExpiredCheckpoints() {
    while (!deletions.empty() && deletions.begin()->first <= WallTime::Now()) {
      clean_ups.Post([this, deletion = deletions.extract(deletions.begin()).mapped()] {
        const bool is_deleted = Delete(deletion);
        const std::lock_guard lock(mutex);
        const auto info = std::ranges::find(ended, deletion.job_id, &JobInfo::id);
        if (is_deleted && info != ended.end()) info->retained_checkpoint.reset();
        if (!is_deleted) deletions.emplace(WallTime::Now() + kBetweenTriesToDelete, deletion);
      });
    }
  }

  bool Delete(const Deletion& deletion) const try {
    RemoveCheckpoints(deletion.directory, files());
    store->RemoveRetention(deletion.job_id);
    log::Info("the checkpoint of the cancelled job {} has expired, and is deleted", deletion.job_id);
    return true;
  } catch (const Error& error) {
    log::Warning("the expired checkpoint of job {} was not deleted: {}", deletion.job_id, error.what());
    return false;
  }

  // Tells a worker when it may leave, and which local files it needs no more.
  void Advise(WorkerPool::Member& member) const {
    pb::ManagerMessage message;
    std::vector<std::string> kept;
    for (const auto& job : jobs) {
      if (job->MayUseCopiesOn(member.hello.worker_id())) kept.push_back(job->info().id);
    }
    if (member.is_leaving && member.used_slots == 0) {
      message.set_dismissed(true);
      member.link.send(message);
    } else if (std::exchange(member.told_to_keep, kept) != kept) {
      message.mutable_keep_copies()->mutable_job_ids()->Assign(kept.begin(), kept.end());
      member.link.send(message);
    }
  }

  bool RetireOneJob() {
    const auto done = std::find_if(jobs.begin(), jobs.end(), [](const auto& job) { return job->is_done(); });
    if (done == jobs.end()) return false;
    std::shared_ptr<Job> job = std::move(*done);
    jobs.erase(done);
    named.Remove(job->info().id);
    changed.notify_all();
    ended.push_back(job->info());
    if (const auto& retained = job->info().retained_checkpoint) ScheduleDeletion(job->info().id, *retained);
    const std::vector<std::string> forgotten = ForgetOldJobs(ended);
    // Destroying a job waits for its coordinators, which may be in a slow call to a store.
    const bool has_code = code_of_jobs.erase(job->info().id) > 0;
    clean_ups.Post([this, has_code, job = std::move(job)]() mutable {
      job.reset();
      if (has_code && archive) archive->Sweep();
    });
    if (store && !forgotten.empty()) clean_ups.Post([this, forgotten] { ForgetOutcomes(forgotten); });
    return true;
  }

  void ForgetOutcomes(const std::vector<std::string>& job_ids) const try {
    for (const std::string& id : job_ids) store->ForgetOutcome(id);
  } catch (const Error& error) {
    log::Warning("{}", error.what());
  }

  void DropSilentWorkers(SteadyTime now) {
    const Millis timeout = options.settings.Get(setting::kHeartbeatTimeout);
    std::vector<std::string> silent;
    for (const auto& [id, member] : workers.members()) {
      if (member.link.hang_up && now - member.last_heard > timeout) silent.push_back(id);
    }
    for (const std::string& id : silent) Drop(id, fmt::format("no heartbeat for {} ms", timeout.count()));
  }

  void Drop(const std::string& id, const std::string& reason) {
    const auto member = workers.members().extract(id);
    if (member.empty()) return;
    log::Info("task manager {} has left: {}", id, reason);
    if (member.mapped().link.hang_up) member.mapped().link.hang_up();
    for (const auto& job : jobs) job->Handle({event::WorkerLost{id, reason}});
  }

  WorkerPool::Member* FindMember(uint64_t membership) {
    for (auto& [id, member] : workers.members()) {
      if (member.hello.membership() == membership) return &member;
    }
    return nullptr;
  }

  Job* FindLive(const std::string& id) {
    const auto job = std::find_if(jobs.begin(), jobs.end(), [&](const auto& each) { return each->info().id == id; });
    return job != jobs.end() ? job->get() : nullptr;
  }

  void PassToJob(const WorkerPool::Member& sender, pb::WorkerMessage message) {
    if (Job* job = FindLive(message.job_id())) job->Handle(sender.hello.worker_id(), std::move(message));
  }

  // Submissions under one name take turns, so that only the first starts a job. A restore can take minutes, and other
  // names do not wait for it. Both take the lock.
  void ReserveName(const std::string& name) {
    std::unique_lock lock(mutex);
    name_released.wait(lock, [&] { return !reserved_names.contains(name); });
    reserved_names.insert(name);
  }
  void ReleaseName(const std::string& name) {
    const std::lock_guard lock(mutex);
    reserved_names.erase(name);
    name_released.notify_all();
  }

  // A job on its way out must not stand for a new one, nor write beside it. Returns with the lock.
  std::unique_lock<std::mutex> AwaitEndingNamesakes(const pb::JobGraph& graph) {
    const auto is_in_the_way = [&](const auto& job) { return job->info().name == graph.name() && job->is_ending(); };
    std::unique_lock lock(mutex);
    if (!changed.wait_for(lock, kLongestWaitForName,
                          [&] { return is_closing || std::ranges::none_of(jobs, is_in_the_way); })) {
      throw Error(Fault::kTransient, fmt::format("a job named '{}' is still ending", Sample(graph.name())),
                  "submit this one again once it has ended");
    }
    return lock;
  }

  NamedJobs::CurrentParallelism ParallelismOfJobs() {
    return [this](const std::string& id) { return RequireLive(id).wanted_parallelism(); };
  }

  Job& RequireLive(const std::string& id) {
    if (Job* job = FindLive(id)) return *job;
    throw Error(Fault::kQuery, fmt::format("no job '{}' is running", Sample(id)));
  }

  const JobInfo* FindInfo(const std::string& id) {
    if (const Job* job = FindLive(id)) return &job->info();
    const auto info = std::find_if(ended.begin(), ended.end(), [&](const JobInfo& each) { return each.id == id; });
    return info != ended.end() ? &*info : nullptr;
  }

  const JobManagerOptions options;
  std::optional<JobStore> store;
  std::optional<CodeArchive> archive;
  std::mutex mutex;
  std::condition_variable changed;
  std::condition_variable closing;
  std::condition_variable name_released;
  std::set<std::string> reserved_names;
  bool is_closing = false;
  WorkerPool workers;
  uint64_t last_membership = 0;
  SteadyTime slots_open_at;
  std::list<std::unique_ptr<Job>> jobs;
  std::map<std::string, std::vector<std::shared_ptr<const StoredCode>>> code_of_jobs;
  std::list<JobInfo> ended;
  std::vector<pb::StoredUpgrade> inherited_upgrades;
  NamedJobs named{options.settings};
  std::multimap<WallTime, Deletion> deletions;  // By the time at which they are due.
  // Each has a thread of its own, so one that hangs holds up no other. Destroyed before all that they use.
  ThreadPool clean_ups{"clean-up"};
  std::thread clock;
  std::thread storage_watcher;
};

JobManager::JobManager(JobManagerOptions options) : impl_(std::make_unique<Impl>(std::move(options))) {
  if (!impl_->store) return;
  upgrades_ = std::make_unique<Upgrades>(*this, *impl_->store, *impl_->archive, std::move(impl_->inherited_upgrades));
}

JobManager::~JobManager() { Suspend(); }

Upgrades& JobManager::upgrades() {
  if (upgrades_) return *upgrades_;
  throw Error(Fault::kQuery, "only a cluster can replace its jobs", "use `millrace apply`");
}

bool JobManager::IsSuspended() {
  const std::lock_guard lock(impl_->mutex);
  return impl_->is_closing;
}

FileSystem& JobManager::files() { return impl_->files(); }

void JobManager::Suspend() { impl_->Suspend(); }

JobManager::Submitted JobManager::Submit(const pb::JobGraph& graph, std::span<const pb::JobGraph* const> earlier_plans,
                                         const Submitter& submitter) {
  CheckStatePaths(graph);
  const bool has_name = NamedJobs::HasName(graph);
  if (has_name) impl_->ReserveName(graph.name());
  const absl::Cleanup release_name = [&] {
    if (has_name) impl_->ReleaseName(graph.name());
  };
  if (has_name) {
    if (upgrades_) upgrades_->RequireNone(graph.name());
    const std::unique_lock lock = impl_->AwaitEndingNamesakes(graph);
    if (auto id = impl_->named.Find(graph, earlier_plans, submitter, impl_->ParallelismOfJobs())) {
      return {.job_id = *std::move(id), .was_running = true};
    }
  }
  return Start(RandomId(), graph, submitter, {});
}

void JobManager::SubmitForUpgrade(const std::string& job_id, const pb::JobGraph& graph,
                                  const StartPositions& positions) {
  if (FindJob(job_id)) return;
  impl_->ReserveName(graph.name());
  const absl::Cleanup release_name = [&] { impl_->ReleaseName(graph.name()); };
  // A submission may have come just before the upgrade took the name.
  if (const auto running = NamedJobs::HasName(graph) ? CompareWithNamed(std::array{&graph}) : std::nullopt) {
    throw Error(Fault::kEnvironment, fmt::format("job {} has been started under the name meanwhile", running->job_id));
  }
  pb::StoredJob job;
  job.set_id(job_id);
  *job.mutable_graph() = graph;
  // An earlier try may have left a manifest.
  files().Remove(ChooseCheckpointDirectory(job, /*is_cluster=*/true, impl_->options.data_directory));
  Start(job_id, graph, {}, positions);
}

JobManager::Submitted JobManager::Start(const std::string& job_id, const pb::JobGraph& graph,
                                        const Submitter& submitter, const StartPositions& positions) {
  const JobManagerOptions& options = impl_->options;
  pb::StoredJob job;
  job.set_id(job_id);
  job.set_submitted_millis(WallTime::Now().millis());
  *job.mutable_graph() = graph;
  RemoveStorageSettings(*job.mutable_graph());
  job.set_checkpoint_directory(ChooseCheckpointDirectory(job, options.is_cluster, options.data_directory));
  const bool stores_checkpoints = !job.checkpoint_directory().empty();

  pb::Manifest first = PrepareFirstManifest(job, impl_->files(), positions);
  job.set_first_checkpoint(first.checkpoint_id());
  first.mutable_execution()->set_is_disposable(options.is_cluster && IsQuery(graph));
  if (stores_checkpoints) {
    MountGuard files(impl_->files(), job.checkpoint_directory());
    // The files of a savepoint lie beside a mark already, and would not lie beside one that is made now.
    if (SavepointOf(graph).empty()) files.Mark();
    RecoveryPoint(files, job.checkpoint_directory(), impl_->term()).Commit(first);
  }
  Submitted submitted{job.id()};
  if (IsQuery(graph)) {
    submitted.results = std::make_shared<ResultBuffer>(stores_checkpoints, [impl = impl_.get(), id = job.id()] {
      const std::lock_guard lock(impl->mutex);
      if (Job* live = impl->FindLive(id)) live->GiveResultCredit();
    });
  } else if (impl_->store) {
    impl_->archive->Add(graph, [&] { impl_->Store(job); });
  }
  log::Info("job {} ({}) is submitted", job.id(), Sample(graph.name()));
  impl_->Change([&] {
    if (impl_->store) impl_->named.Add(job.id(), job.graph(), submitter);
    impl_->Add(std::move(job), first, submitted.results);
  });
  return submitted;
}

std::vector<StateFate> JobManager::Preview(const pb::JobGraph& graph) {
  CheckStatePaths(graph);
  pb::StoredJob job;
  *job.mutable_graph() = graph;
  return PreviewSavepoint(job, SavepointOf(graph), impl_->files());
}

bool JobManager::Cancel(const std::string& job_id, Millis grace) {
  bool is_known = false;
  impl_->Change([&] {
    is_known = impl_->FindInfo(job_id) != nullptr;
    if (Job* job = impl_->FindLive(job_id)) job->Handle({event::Cancel{grace}});
  });
  return is_known;
}

void JobManager::Dismiss(const std::string& job_id) {
  std::vector<std::string> ids;
  impl_->Change([&] {
    ids = DismissedWith(job_id, impl_->ended);
    if (impl_->FindLive(job_id) == nullptr) return;
    throw Error(Fault::kQuery, fmt::format("job {} has not ended", job_id), "stop it or cancel it first");
  });
  for (const std::string& id : ids) {
    if (impl_->store) impl_->store->ForgetOutcome(id);
    impl_->Change([&] { impl_->ended.remove_if([&](const JobInfo& job) { return job.id == id; }); });
  }
}

SavedState JobManager::LendCheckpoint(const std::string& job, const std::string& reader) {
  const std::string id = FindJobId(ListJobs(), job);
  {
    const std::lock_guard lock(impl_->mutex);
    if (Job* live = impl_->FindLive(id)) return live->LendCheckpoint(reader);
  }
  const JobInfo info = FindJob(id).value_or(JobInfo());
  if (info.stopped_at.empty() && !info.retained_checkpoint) {
    throw Error(Fault::kQuery, fmt::format("job {} has ended, and has left no state", id));
  }
  return ReadSavedState(ResumePointOf(info), files());
}

std::optional<NameComparison> JobManager::CompareWithNamed(std::span<const pb::JobGraph* const> plans) {
  CheckStatePaths(*plans.front());
  const std::unique_lock lock = impl_->AwaitEndingNamesakes(*plans.front());
  return impl_->named.Compare(plans, impl_->ParallelismOfJobs());
}

std::optional<LiveJob> JobManager::Inspect(const std::string& job_id) {
  const std::lock_guard lock(impl_->mutex);
  const Job* job = impl_->FindLive(job_id);
  if (job == nullptr || job->is_done()) return std::nullopt;
  return LiveJob{job->definition(), job->newest()};
}

std::optional<CheckpointRequest> JobManager::RequestCheckpoint(const std::string& job_id) {
  std::optional<CheckpointRequest> request;
  impl_->Change([&] {
    if (Job* job = impl_->FindLive(job_id)) request = job->RequestCheckpoint();
  });
  return request;
}

void JobManager::SendCue(const std::string& job_id, const pb::Cue& cue) {
  impl_->Change([&] {
    if (Job* job = impl_->FindLive(job_id)) job->SendCue(cue);
  });
}

void JobManager::CancelUnlessCheckpointed(const std::string& job_id) {
  impl_->Change([&] {
    Job* job = impl_->FindLive(job_id);
    if (job != nullptr && !job->info().has_own_checkpoint) job->Handle({event::Cancel{}});
  });
}

std::string JobManager::StartSavepoint(const std::string& job_id, SavepointRequest request) {
  if (!request.directory.empty()) CheckAllowed(request.directory, PathUse::kSaveState);
  std::string request_id;
  impl_->Change([&] { request_id = impl_->RequireLive(job_id).StartSavepoint(std::move(request)); });
  if (request_id.empty()) throw Error(Fault::kTransient, "the job manager is stopping");
  return request_id;
}

void JobManager::Rescale(const std::string& job_id, uint32_t parallelism) {
  impl_->Change([&] { impl_->RequireLive(job_id).Rescale(parallelism); });
}

bool JobManager::IsRescaled(const std::string& job_id, uint32_t parallelism) {
  const std::lock_guard lock(impl_->mutex);
  return impl_->RequireLive(job_id).IsRescaled(parallelism);
}

std::optional<JobInfo> JobManager::FindJob(const std::string& job_id, Millis max_wait) {
  std::unique_lock lock(impl_->mutex);
  const JobInfo* info = nullptr;
  impl_->changed.wait_for(lock, max_wait, [&] {
    info = impl_->FindInfo(job_id);
    return info == nullptr || HasEnded(info->status);
  });
  return info != nullptr ? std::optional(*info) : std::nullopt;
}

std::vector<JobInfo> JobManager::ListJobs() {
  const std::lock_guard lock(impl_->mutex);
  std::list<JobInfo> all = impl_->ended;
  for (const auto& job : impl_->jobs) all.push_back(job->info());
  all.sort([](const JobInfo& a, const JobInfo& b) { return a.submitted < b.submitted; });
  return {all.begin(), all.end()};
}

std::vector<WorkerInfo> JobManager::ListWorkers() {
  const std::lock_guard lock(impl_->mutex);
  std::vector<WorkerInfo> workers;
  for (const auto& [id, member] : impl_->workers.members()) {
    workers.push_back({id,
                       member.hello.exchange_address(),
                       member.hello.slots(),
                       member.FreeSlots(),
                       SteadyTime::Now() - member.last_heard,
                       {member.process.resident_bytes(), Millis(member.process.cpu_millis()), member.process.threads()},
                       member.process.budget_bytes()});
  }
  return workers;
}

std::string JobManager::ReadCode(const std::string& digest, uint64_t offset) {
  constexpr size_t kPieceBytes = 2 << 20;
  const std::shared_ptr<const StoredCode> held = StoredCode::Find(digest);
  if (held) return LocalFileSystem().ReadAt(held->path(), offset, kPieceBytes);
  throw Error(Fault::kEnvironment,
              fmt::format("the job manager's copy, code/{}, is missing or damaged", Sample(digest)));
}

uint64_t JobManager::AddWorker(pb::Hello hello, WorkerLink link) {
  if (hello.version() != kVersion) {
    throw Error(
        Fault::kEnvironment,
        fmt::format("the job manager runs Millrace {}, and this task manager {}", kVersion, Sample(hello.version())),
        "run one release throughout the cluster");
  }
  if (hello.slots() == 0) throw Error(Fault::kEnvironment, "a task manager needs at least one slot");
  pb::ManagerMessage welcome;
  const Millis timeout = impl_->options.settings.Get(setting::kHeartbeatTimeout);
  welcome.mutable_welcome()->set_heartbeat_interval_millis(
      std::min(impl_->options.settings.Get(setting::kHeartbeatInterval), timeout / kLeastHeartbeatsPerTimeout).count());
  welcome.mutable_welcome()->set_heartbeat_timeout_millis(timeout.count());
  const Confinement confinement = CurrentConfinement();
  for (const std::string& path : confinement.readable) welcome.mutable_welcome()->add_readable_paths(path);
  for (const std::string& path : confinement.writable) welcome.mutable_welcome()->add_writable_paths(path);
  impl_->Change([&] {
    impl_->Drop(hello.worker_id(), "it has registered again");
    log::Info("task manager {} has joined with {} slots", hello.worker_id(), hello.slots());
    hello.set_membership(++impl_->last_membership);
    link.send(welcome);
    impl_->workers.members()[hello.worker_id()] = {hello, std::move(link), 0, SteadyTime::Now()};
  });
  return hello.membership();
}

void JobManager::HandleMessage(uint64_t membership, pb::WorkerMessage message) {
  impl_->Change([&] {
    WorkerPool::Member* member = impl_->FindMember(membership);
    if (member == nullptr) return;
    member->last_heard = SteadyTime::Now();
    if (message.has_heartbeat()) {
      member->process = message.process();
      pb::ManagerMessage answer;
      answer.set_heartbeat(true);
      member->link.send(answer);
    } else if (message.has_leaving()) {
      log::Info("task manager {} is shutting down", member->hello.worker_id());
      member->is_leaving = true;
      for (const auto& job : impl_->jobs) job->Handle({event::WorkerLeaving{member->hello.worker_id()}});
    } else if (!message.attempts().empty()) {
      for (pb::WorkerMessage& metrics : *message.mutable_attempts()) impl_->PassToJob(*member, std::move(metrics));
    } else {
      impl_->PassToJob(*member, std::move(message));
    }
  });
}

void JobManager::RemoveWorker(uint64_t membership, const std::string& reason) {
  impl_->Change([&] {
    if (const WorkerPool::Member* member = impl_->FindMember(membership)) {
      impl_->Drop(std::string(member->hello.worker_id()), reason);
    }
  });
}

}  // namespace millrace
