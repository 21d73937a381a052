#include "jobmanager/job/job.h"

#include <fmt/format.h>

#include "core/log.h"
#include "core/settings/job_settings.h"
#include "io/retry.h"
#include "io/storage.h"
#include "jobmanager/job/deployments.h"
#include "jobmanager/job/job_ending.h"
#include "jobmanager/job/job_history.h"
#include "jobmanager/job/job_setup.h"
#include "jobmanager/job/savepoint_export.h"
#include "jobmanager/named_jobs.h"
#include "jobmanager/restore/saved_operators.h"
#include "jobmanager/store/takeover.h"
#include "proto/convert.h"
#include "proto/failure.h"

namespace millrace {
namespace {

constexpr size_t kRememberedFailures = 16;
constexpr size_t kRememberedSavepoints = 16;
constexpr Millis kLongestPauseForStorage = 500ms;
constexpr Millis kLongestWaitToCleanUp = 10s;

TaskIndex IndexOf(const pb::JobGraph& graph, const pb::WorkerMessage::TaskEvent& event) {
  TaskIndex index = event.subtask();
  for (int stage = 0; stage < std::min<int64_t>(event.stage(), graph.stages_size()); ++stage) {
    index += graph.stages(stage).parallelism();
  }
  return index;
}

// Names the task by its first node.
std::string NameOfTask(const pb::JobGraph& graph, TaskIndex task) {
  int stage = 0;
  for (; task >= graph.stages(stage).parallelism(); ++stage) task -= graph.stages(stage).parallelism();
  const auto first = std::ranges::find(graph.nodes(), static_cast<uint32_t>(stage), &pb::Node::stage);
  return fmt::format("subtask {} of {}", task, Sample(first->label(), 70));
}

// The graph must outlive the life cycle.
JobLifecycle::Options NamingTasks(JobLifecycle::Options options, const pb::JobGraph& graph) {
  options.name_task = [&graph](TaskIndex task) { return NameOfTask(graph, task); };
  return options;
}

uint64_t StateBytes(const pb::Manifest& manifest) {
  uint64_t bytes = 0;
  for (const pb::NodeSnapshot& node : manifest.nodes()) {
    for (const pb::StoredFile& file : node.keyed().files()) bytes += file.size();
  }
  return bytes;
}

}  // namespace

Job::Job(pb::StoredJob definition, pb::Manifest newest, JobLifecycle::Options lifecycle,
         std::shared_ptr<ResultBuffer> results, Environment environment)
    : definition_(std::move(definition)),
      results_(std::move(results)),
      environment_(std::move(environment)),
      files_(environment_.files, definition_.checkpoint_directory()),
      lifecycle_(NamingTasks(std::move(lifecycle), definition_.graph())),
      info_{.id = definition_.id(),
            .name = definition_.graph().name(),
            .submitted = WallTime(definition_.submitted_millis()),
            .checkpoint_directory = definition_.checkpoint_directory()},
      newest_(std::move(newest)),
      coordinators_({.files = environment_.files,
                     .locked = environment_.locked,
                     .send = [this](pb::ManagerMessage::ToReader content) { SendToReader(std::move(content)); },
                     .fail = [this](const Error& error) { Handle({event::Failed{error}}); }}) {
  if (!info_.checkpoint_directory.empty())
    recovery_point_.emplace(files_, info_.checkpoint_directory, environment_.term);
  info_.sql = definition_.graph().sql();
  info_.is_query = results_ != nullptr;
  if (NamedJobs::HasName(definition_.graph())) info_.named_plan = NamedJobs::DigestOf(definition_.graph());
  RecallPast();
  RecordStatus();
  if (lifecycle_.AwaitsRecovery()) RecoverOnceReadable();
}

void Job::RecallPast() {
  RecallHistory(newest_.execution().history(), info_);
  info_.has_own_checkpoint = newest_.checkpoint_id() > definition_.first_checkpoint();
}

Job::~Job() {
  running_attempt_ = 0;
  is_closing_ = true;
  if (savepoint_) savepoint_->awaited_copies.clear();
}

void Job::Handle(const JobEvent& event) {
  if (const auto* lost = std::get_if<event::WorkerLost>(&event.what); lost != nullptr && savepoint_) {
    savepoint_->awaited_copies.erase(lost->worker);
  }
  const std::vector<JobAction> actions = lifecycle_.Handle(event, SteadyTime::Now());
  RecordStatus();
  for (const JobAction& action : actions) Act(action);
}

SteadyTime Job::Advance(bool may_take_slots) {
  Handle({event::TimePassed{}});
  info_.waiting_for.clear();
  if (lifecycle_.WantsSlots() && may_take_slots) TakeSlots();
  monitor_.Refresh();
  return std::min(lifecycle_.NextDeadline(), coordinators_.Advance(SteadyTime::Now()));
}

void Job::Handle(const std::string& worker, pb::WorkerMessage message) {
  if (message.has_copied_files()) HandleCopies(worker, std::move(*message.mutable_copied_files()));
  const uint32_t attempt = message.attempt();
  if (attempt != lifecycle_.attempt()) return;
  monitor_.Measured(message);
  if (message.has_task()) HandleTaskEvent(*message.mutable_task(), attempt);
  if (message.has_results()) HandleResults(*message.mutable_results());
  if (message.has_upload_failed()) {
    const pb::WorkerMessage::UploadFailure& upload = message.upload_failed();
    Handle({event::WriteFailed{CheckpointId(upload.checkpoint_id()), upload.round(), FromProto(upload.failure())},
            attempt});
  }
  if (message.has_failed()) Handle({event::Failed{FromProto(message.failed())}, attempt});
  if (message.has_stopped()) Handle({event::WorkerStopped{worker}, attempt});
}

void Job::HandleTaskEvent(pb::WorkerMessage::TaskEvent& event, uint32_t attempt) {
  const TaskIndex task = IndexOf(definition_.graph(), event);
  if (event.has_started()) Handle({event::TaskStarted{task}, attempt});
  if (event.has_to_coordinator())
    coordinators_.Receive(event.stage(), event.subtask(), std::move(*event.mutable_to_coordinator()));
  if (event.has_alignment() && !slots_.empty()) {
    for (pb::ManagerMessage::ToReader& answer : alignment_.Handle(event)) SendToReader(std::move(answer));
  }
  if (event.has_busy_after_checkpoint())
    Handle({event::TaskBusy{CheckpointId(event.busy_after_checkpoint())}, attempt});
  if (event.has_input_ended()) Handle({event::InputEnded{task}, attempt});
  if (event.has_published_final()) Handle({event::Published{task}, attempt});
  if (event.has_published()) {
    if (const std::optional<CheckpointId> by_all = publication_.Report(task, CheckpointId(event.published()))) {
      pb::ManagerMessage message = NewMessage();
      message.set_published(by_all->number());
      Broadcast(message);
    }
  }
  if (event.has_acknowledged()) {
    const CheckpointId id(event.acknowledged().checkpoint_id());
    monitor_.Acknowledged(event.stage());
    acknowledgements_[task] = std::move(*event.mutable_acknowledged());
    Handle({event::Acknowledged{task, id}, attempt});
  }
}

void Job::HandleResults(pb::WorkerMessage::Results& results) {
  if (!results_ || lifecycle_.outcome()) return;
  results_->Add(std::move(*results.mutable_batch()), CheckpointId(results.after_checkpoint()), results.is_continued());
  GiveResultCredit();
  if (results_->NeedsCheckpoint()) Handle({event::CheckpointWanted{}});
}

void Job::HandleCopies(const WorkerId& worker, pb::WorkerMessage::CopiedFiles copied) {
  if (!savepoint_ || savepoint_->copies_to != copied.to()) return;
  if (auto awaited = savepoint_->awaited_copies.extract(worker)) awaited.mapped().set_value(std::move(copied));
}

void Job::GiveResultCredit() {
  pb::ManagerMessage message = NewMessage();
  message.set_result_credit(results_->TakeCredit());
  if (message.result_credit() > 0 && !slots_.empty()) environment_.workers.Send(slots_[0].worker_id(), message);
}

std::string Job::StartSavepoint(SavepointRequest request) {
  if (const std::optional<Error> refusal = lifecycle_.SavepointRefusal()) throw Error(*refusal);
  if (request.drains && Overwrites(definition_.graph())) {
    throw Error(Fault::kQuery,
                "a job with an INSERT OVERWRITE cannot be drained, since part of its result would replace the table",
                "stop it without draining, or cancel it");
  }
  const std::string chosen(FromProto(definition_.graph().settings()).Get(setting::kSavepointDirectory));
  if (request.directory.empty()) request.directory = chosen.empty() ? environment_.savepoint_directory : chosen;
  if (request.directory.empty()) {
    throw Error(Fault::kQuery, "no folder is named for the savepoint", "SET 'execution.checkpointing.savepoint-dir'");
  }
  request.directory = StoragePath(request.directory);
  if ((request.directory + "/").starts_with(definition_.checkpoint_directory() + "/") && recovery_point_) {
    throw Error(Fault::kQuery, "a savepoint cannot lie in the job's checkpoint folder, which is deleted after the job",
                "name another folder");
  }

  if (info_.savepoints.size() == kRememberedSavepoints) info_.savepoints.erase(info_.savepoints.begin());
  info_.savepoints.push_back({RandomId()});
  savepoint_ = Savepoint{request};
  Handle({event::TakeSavepoint{request.stops, request.drains}});
  return info_.savepoints.back().request_id;
}

void Job::Rescale(uint32_t parallelism) {
  if (lifecycle_.outcome()) throw Error(Fault::kQuery, "the job is ending");
  if (lifecycle_.AwaitsRecovery()) throw Error(Fault::kQuery, "the job's checkpoint cannot be read at present");
  if (!recovery_point_ || !definition_.graph().has_scalable()) {
    throw Error(Fault::kQuery, "only an INSERT that takes checkpoints can be rescaled");
  }
  if (parallelism < 1 || parallelism > newest_.key_groups()) {
    throw Error(Fault::kQuery, fmt::format("the job has {0} key groups, so its parallelism must be from 1 to {0}",
                                           newest_.key_groups()));
  }
  pb::JobGraph graph = definition_.graph();
  SetParallelism(graph, parallelism);
  for (const pb::NodeSnapshot& node : newest_.nodes()) {
    const bool has_state = node.has_keyed() || !node.unkeyed().empty();
    if (has_state && std::ranges::count(graph.nodes(), node.node_id(), &pb::Node::id) == 0) {
      throw Error(Fault::kUnsupported, "the job's plan at another parallelism has no place for some of its state");
    }
  }
  const size_t at_hand = environment_.workers.FreeSlots() + slots_.size();
  if (SlotsNeeded(graph) > at_hand) {
    throw Error(Fault::kQuery, fmt::format("the job would need {} slots, and can have {}", SlotsNeeded(graph), at_hand),
                "start more task managers first");
  }
  Handle({event::Rescale{parallelism}});
}

bool Job::IsRescaled(uint32_t parallelism) const {
  if (lifecycle_.wanted_parallelism() != parallelism || lifecycle_.outcome()) {
    throw Error(Fault::kQuery, fmt::format("the job is not on its way to parallelism {}", parallelism),
                "it has ended, a later request has replaced that one, or the job manager was lost meanwhile");
  }
  return lifecycle_.parallelism() == parallelism && lifecycle_.status() == JobStatus::kRunning &&
         !lifecycle_.IsMoving();
}

std::optional<CheckpointRequest> Job::RequestCheckpoint() {
  if (lifecycle_.status() != JobStatus::kRunning || !recovery_point_) return std::nullopt;
  const CheckpointRequest request{lifecycle_.attempt(), last_triggered_};
  Handle({event::CheckpointWanted{}});
  return request;
}

void Job::SendCue(const pb::Cue& cue) {
  pb::ManagerMessage message = NewMessage();
  *message.mutable_cue() = cue;
  if (lifecycle_.status() == JobStatus::kRunning) Broadcast(message);
}

SavedState Job::LendCheckpoint(const std::string& reader) {
  if (!recovery_point_ || newest_.checkpoint_id() == 0) {
    throw Error(Fault::kQuery, fmt::format("job {} has no checkpoint yet", info_.id), "try again after its first");
  }
  if (reader.empty()) return {newest_, definition_.checkpoint_directory()};
  return {loans_.try_emplace(reader, Loan{newest_, SteadyTime::Now()}).first->second.manifest,
          definition_.checkpoint_directory()};
}

void Job::EndLoans(const std::function<bool(const std::string&, SteadyTime)>& has_ended) {
  std::erase_if(loans_, [&](const auto& loan) { return has_ended(loan.first, loan.second.since); });
}

bool Job::MayUseCopiesOn(const std::string& worker) const {
  return lifecycle_.status() != JobStatus::kRunning || workers_.contains(worker);
}

void Job::Act(const JobAction& action) {
  switch (action.kind) {
    case JobAction::Kind::kClaim:
      return Claim();
    case JobAction::Kind::kDeploy:
      return Deploy();
    case JobAction::Kind::kTrigger:
      return Trigger(action);
    case JobAction::Kind::kCommit:
      return Commit(action);
    case JobAction::Kind::kReportFailedCheckpoint:
      return ReportFailedCheckpoint(*action.error);
    case JobAction::Kind::kRetryUploads:
      return RetryUploads(action);
    case JobAction::Kind::kComplete:
      return Complete(action);
    case JobAction::Kind::kCheckSavepointFolder:
      return CheckSavepointFolder();
    case JobAction::Kind::kDrain:
      return Drain();
    case JobAction::Kind::kWriteSavepoint:
      return WriteSavepoint();
    case JobAction::Kind::kReportSavepoint:
      return ReportSavepoint(action.error);
    case JobAction::Kind::kStop:
      return Stop();
    case JobAction::Kind::kReleaseSlots:
      workers_.clear();
      return environment_.workers.Release(std::exchange(slots_, {}));
    case JobAction::Kind::kStoreOutcome:
      return StoreOutcome();
    case JobAction::Kind::kCleanUp:
      return CleanUp();
  }
}

// The job manager has taken over while the job's checkpoint folder was away.
void Job::RecoverOnceReadable() {
  storage_.Post([this, job = definition_] {
    std::string last_failure;
    const auto recover = [&] {
      try {
        const pb::Manifest newest = TakeOverCheckpoints(job, environment_.term, environment_.files);
        event::Recovered recovered{newest.attempt(), ParallelismAt(newest, job.graph())};
        if (!newest.execution().outcome().empty()) recovered.outcome = JobStatusNamed(newest.execution().outcome());
        environment_.locked([&] {
          newest_ = newest;
          RecallPast();
          Handle({recovered});
        });
      } catch (const Error& error) {
        const bool is_new = std::exchange(last_failure, error.what()) != error.what();
        environment_.locked([&] {
          if (is_new && lifecycle_.AwaitsRecovery()) RecordFailure(error);
        });
        // Whatever is wrong, a person may put it right, or else cancel the job.
        throw Error(Fault::kTransient, error.what());
      }
    };
    try {
      Retry({.longest_pause = kLongestPauseForStorage, .goes_on = [&] { return !is_closing_ && !has_outcome_; }},
            recover);
    } catch (const Error&) {
      // The job has ended, or the job manager is closing.
    }
  });
}

void Job::TakeSlots() {
  pb::JobGraph& graph = *definition_.mutable_graph();
  if (lifecycle_.wanted_parallelism() != ParallelismOf(graph)) {
    SetParallelism(graph, lifecycle_.wanted_parallelism());
    log::Info("job {} goes on at parallelism {}", info_.id, lifecycle_.wanted_parallelism());
  }
  const uint32_t needed = SlotsNeeded(graph);
  const auto& disks = newest_.execution().slot_disks();
  if (auto granted = environment_.workers.Acquire(needed, {disks.begin(), disks.end()})) {
    slots_ = *std::move(granted);
    workers_ = WorkersOf(slots_);
    Handle({event::SlotsGranted{workers_, CountTasks(graph)}});
  } else {
    info_.waiting_for =
        fmt::format("slots: it needs {}, and the cluster has {} free", needed, environment_.workers.FreeSlots());
  }
}

void Job::Claim() {
  running_attempt_ = lifecycle_.attempt();
  InStorage(
      [this, job = definition_, attempt = lifecycle_.attempt(), known = newest_, parallelism = lifecycle_.parallelism(),
       history = HistoryOf(info_)] {
        const auto claim = [&](pb::Manifest& manifest) {
          manifest.set_attempt(attempt);
          manifest.mutable_execution()->set_parallelism(parallelism);
          *manifest.mutable_execution()->mutable_history() = history;
        };
        pb::Manifest claimed = recovery_point_ ? recovery_point_->Amend(claim) : known;
        committers_.emplace(job, attempt, files_, TaskLease([this, attempt] { return running_attempt_ == attempt; }));
        committers_->Recover(claimed);
        return claimed;
      },
      [this] { return JobEvent{event::Claimed{CheckpointId(newest_.checkpoint_id()), StateBytes(newest_)}}; });
}

void Job::Deploy() {
  log::Info("job {} starts attempt {} from checkpoint {}", info_.id, lifecycle_.attempt(), newest_.checkpoint_id());
  info_.restored_checkpoint = CheckpointId(newest_.checkpoint_id());
  if (recovery_point_) DescribeOperators(definition_.graph(), operators_);
  last_triggered_ = CheckpointId(newest_.checkpoint_id());
  info_.has_own_checkpoint = newest_.checkpoint_id() > definition_.first_checkpoint();
  acknowledgements_.clear();
  committing_.reset();
  publication_ = PublicationTracker(CountTasks(definition_.graph()));
  alignment_ = {};
  monitor_.Deployed(definition_.graph(), slots_);
  if (results_) results_->Rewind(CheckpointId(newest_.checkpoint_id()));
  for (auto& [worker, deployment] : MakeDeployments(definition_, slots_, newest_)) {
    pb::ManagerMessage message = NewMessage();
    *message.mutable_deploy() = std::move(deployment);
    environment_.workers.Send(worker, std::move(message));
  }
  coordinators_.Start(definition_, lifecycle_.attempt(), newest_);
}

void Job::Trigger(const JobAction& action) {
  triggered_at_ = SteadyTime::Now();
  last_triggered_ = action.checkpoint;
  had_input_ended_at_trigger_ = lifecycle_.HasInputEnded();
  monitor_.Triggered(action.checkpoint);
  pb::ManagerMessage message = NewMessage();
  message.mutable_trigger()->set_id(action.checkpoint.number());
  message.mutable_trigger()->set_pauses(action.pauses);
  message.mutable_trigger()->set_closes_output(action.closes_output);
  coordinators_.Snapshot(action.checkpoint, [this, message](SourceCoordinators::Snapshots snapshots) {
    coordinator_snapshots_ = std::move(snapshots);
    Broadcast(message);
  });
}

void Job::ReportFailedCheckpoint(const Error& error) {
  log::Warning("job {} goes on with a checkpoint that has failed: {}", info_.id, Describe(error));
  monitor_.Retried(error);
}

void Job::RetryUploads(const JobAction& action) {
  pb::ManagerMessage message = NewMessage();
  message.mutable_retry_uploads()->set_checkpoint_id(action.checkpoint.number());
  message.mutable_retry_uploads()->set_round(action.round);
  Broadcast(message);
}

pb::Manifest Job::AssembleManifest(CheckpointId id) {
  pb::Manifest manifest = operators_;
  manifest.set_job_id(info_.id);
  manifest.set_attempt(lifecycle_.attempt());
  manifest.set_checkpoint_id(id.number());
  manifest.set_completed_millis(WallTime::Now().millis());
  manifest.set_key_groups(newest_.key_groups());
  *manifest.mutable_execution() = newest_.execution();
  *manifest.mutable_execution()->mutable_history() = HistoryOf(info_);
  manifest.mutable_execution()->clear_slot_disks();
  for (const pb::Hello& slot : slots_) manifest.mutable_execution()->add_slot_disks(slot.disk_id());
  for (const auto& [task, acknowledgement] : std::exchange(acknowledgements_, {})) {
    manifest.mutable_nodes()->MergeFrom(acknowledgement.nodes());
  }
  for (pb::NodeSnapshot& snapshot : std::exchange(coordinator_snapshots_, {})) {
    snapshot.set_is_of_coordinator(true);
    *manifest.add_nodes() = std::move(snapshot);
  }
  return manifest;
}

void Job::Commit(const JobAction& action) {
  const bool is_repeated = committing_.has_value();
  info_.has_own_checkpoint = true;
  if (!is_repeated) committing_ = AssembleManifest(action.checkpoint);
  InStorage(
      [this, action, is_repeated, manifest = *committing_, has_input_ended = had_input_ended_at_trigger_]() mutable {
        if (!has_input_ended) committers_->Postpone(manifest);
        try {
          if (recovery_point_ && is_repeated) recovery_point_->Recommit(manifest);
          if (recovery_point_ && !is_repeated) recovery_point_->Commit(manifest);
        } catch (const Error& error) {
          if (error.fault() != Fault::kTransient) throw;
          throw event::WriteFailed{action.checkpoint, action.round, error};
        }
        committers_->Commit(manifest);
        return std::move(manifest);
      },
      [id = action.checkpoint] { return JobEvent{event::Committed{id}}; });
}

void Job::Complete(const JobAction& action) {
  committing_.reset();
  if (results_) {
    results_->Release(action.checkpoint);
    GiveResultCredit();
  }
  pb::ManagerMessage message = NewMessage();
  message.mutable_complete()->set_id(action.checkpoint.number());
  message.mutable_complete()->set_is_final(action.is_final);
  message.mutable_complete()->set_withholds_output(!had_input_ended_at_trigger_ && Overwrites(definition_.graph()));
  Broadcast(message);
}

void Job::Stop() {
  coordinators_.Stop();
  running_attempt_ = 0;
  pb::ManagerMessage message = NewMessage();
  message.set_stop(true);
  Broadcast(message);
}

void Job::CheckSavepointFolder() {
  exporter_.Post([this, number = lifecycle_.savepoint_number(), directory = savepoint_->request.directory] {
    event::SavepointFolderChecked checked{number};
    try {
      TrySavepointFolder(directory, files_);
    } catch (...) {
      checked.error = CurrentError().Within("the savepoint failed");
    }
    environment_.locked([&] { Handle({checked}); });
  });
}

void Job::Drain() {
  savepoint_->has_drained = true;
  pb::ManagerMessage message = NewMessage();
  message.set_drain(true);
  Broadcast(message);
}

void Job::WriteSavepoint() {
  AddUploadNames(newest_, savepoint_->pinned);
  SavepointExport request{.job = definition_, .checkpoint = newest_, .directory = savepoint_->request.directory};
  for (const pb::Hello& slot : slots_) request.workers.push_back(slot.worker_id());
  // A later attempt publishes what this one has left, but none begins while a job stops.
  request.may_publish = TaskLease([this, attempt = lifecycle_.attempt(), stops = savepoint_->request.stops] {
    return stops ? running_attempt_ == attempt : !has_outcome_ && !is_closing_;
  });
  request.is_wanted = TaskLease([this] { return !is_closing_; });
  request.ask_worker = [this](const WorkerId& worker, pb::ManagerMessage::FileCopy copy) {
    return AskForCopies(worker, std::move(copy));
  };
  exporter_.Post([this, request = std::move(request), number = lifecycle_.savepoint_number(),
                  drains = savepoint_->request.drains]() mutable {
    event::SavepointWritten written{number};
    std::string path;
    try {
      path = ExportSavepoint(std::move(request), files_);
      log::Info("job {} has a savepoint at {}", definition_.id(), path);
    } catch (...) {
      written.error = CurrentError().Within("the savepoint failed");
    }
    storage_.Post([this, written, path, drains] {
      if (drains && !written.error) ReleaseDrainedCheckpoint();
      environment_.locked([&] {
        savepoint_->path = path;
        Handle({written});
      });
    });
  });
}

// Takes the lock. The promise is broken unless it comes to wait for a task manager that is there.
std::future<pb::WorkerMessage::CopiedFiles> Job::AskForCopies(const WorkerId& worker,
                                                              pb::ManagerMessage::FileCopy request) {
  std::promise<pb::WorkerMessage::CopiedFiles> promise;
  std::future<pb::WorkerMessage::CopiedFiles> answer = promise.get_future();
  environment_.locked([&] {
    if (!environment_.workers.members().contains(worker)) return;
    savepoint_->copies_to = request.to();
    savepoint_->awaited_copies.emplace(worker, std::move(promise));
    pb::ManagerMessage message = NewMessage();
    *message.mutable_copy_files() = std::move(request);
    environment_.workers.Send(worker, std::move(message));
  });
  return answer;
}

// The last checkpoint of a drained job is kept until it is known to be in a savepoint, or longer if the job has failed
// or been cancelled meanwhile.
void Job::ReleaseDrainedCheckpoint() try {
  if (stored_outcome_ && RetentionOf(definition_, *stored_outcome_, environment_.store != nullptr)) return;
  recovery_point_->Amend([](pb::Manifest& manifest) { manifest.mutable_execution()->set_is_disposable(true); });
} catch (const Error& error) {
  log::Warning("the last checkpoint of job {} is kept beside its savepoint: {}", definition_.id(), error.what());
}

void Job::ReportSavepoint(const std::optional<Error>& error) {
  JobInfo::SavepointInfo& reported = info_.savepoints.back();
  if (!error) {
    reported.path = savepoint_->path;
  } else if (savepoint_->has_drained) {
    reported.error = Error(error->fault(), error->what(),
                           "the job has been drained; if it ends, its state is kept in " + info_.checkpoint_directory);
  } else {
    reported.error = error;
  }
  if (!error && !savepoint_->request.stops && !lifecycle_.outcome()) StoreHistory();
  savepoint_.reset();
}

// The next checkpoint would store it too, but may be long in coming.
void Job::StoreHistory() {
  storage_.Post([this, history = HistoryOf(info_)] {
    try {
      if (!recovery_point_ || has_outcome_ || is_closing_) return;
      recovery_point_->Amend(
          [&](pb::Manifest& manifest) { *manifest.mutable_execution()->mutable_history() = history; });
    } catch (const Error& error) {
      log::Warning("the savepoint of job {} was not noted with its checkpoints: {}", definition_.id(), error.what());
    }
  });
}

void Job::InStorage(std::function<pb::Manifest()> write, std::function<JobEvent()> then) {
  storage_.Post([this, attempt = lifecycle_.attempt(), write = std::move(write), then = std::move(then)] {
    std::optional<pb::Manifest> written;
    JobEvent failure;
    try {
      written = write();
    } catch (const event::WriteFailed& failed) {
      failure.what = failed;
    } catch (...) {
      failure.what = event::Failed{CurrentError()};
    }
    environment_.locked([&] {
      if (!written) {
        Handle({failure.what, attempt});
        return;
      }
      if (recovery_point_ && written->checkpoint_id() != newest_.checkpoint_id()) RecordCheckpoint(*written);
      newest_ = *std::move(written);
      Handle({then().what, attempt});
      if (recovery_point_) SweepBefore(recovery_point_->number());
    });
  });
}

// While storage is out of reach the job's end does not show, because the next job manager would resume it.
void Job::StoreOutcome() {
  has_outcome_ = true;
  pb::StoredOutcome outcome = OutcomeOf(definition_, *lifecycle_.outcome(), lifecycle_.failure());
  outcome.set_has_published_all(lifecycle_.HasPublishedAll());
  outcome.set_has_own_checkpoint(info_.has_own_checkpoint);
  JobInfo at_end = info_;
  if (savepoint_ && !savepoint_->path.empty()) {
    at_end.savepoints.back().path = savepoint_->path;
    if (savepoint_->request.stops) at_end.stopped_at = info_.stopped_at = savepoint_->path;
  }
  *outcome.mutable_history() = HistoryOf(at_end);
  storage_.Post([this, outcome] {
    const auto warn = [&](const Error& error) {
      log::Warning("the end of job {} was not stored: {}", outcome.id(), error.what());
    };
    if (is_closing_) return;
    try {
      Retry({.longest_pause = kLongestPauseForStorage, .goes_on = [&] { return !is_closing_; }, .on_retry = warn}, [&] {
        if (environment_.store != nullptr) StoreEnding(definition_, outcome, *environment_.store, files_);
      });
      stored_outcome_ = outcome;
    } catch (const Error& error) {
      warn(error);
    }
  });
}

void Job::CleanUp() {
  storage_.Post([this, outcome = *lifecycle_.outcome()] {
    sweeper_.Close();
    const std::optional<RetainedCheckpoint> retained = stored_outcome_ ? CleanUpThroughOutage() : std::nullopt;
    environment_.locked([&] {
      log::Info("job {} is {}", info_.id, NameOf(outcome));
      monitor_.SetStatus(outcome);
      info_.ended = WallTime::Now();
      info_.retained_checkpoint = retained;
      if (savepoint_) ReportSavepoint(std::nullopt);
      if (results_) results_->Finish(outcome == JobStatus::kFailed ? lifecycle_.failure() : std::nullopt);
    });
  });
}

std::optional<RetainedCheckpoint> Job::CleanUpThroughOutage() {
  const TaskLease is_open([this] { return !is_closing_; });
  std::optional<RetainedCheckpoint> retained;
  try {
    Retry({.deadline = SteadyTime::Now() + kLongestWaitToCleanUp, .goes_on = [&] { return is_open.IsHeld(); }},
          [&] { retained = CleanUpAfter(definition_, *stored_outcome_, environment_.store, files_, is_open); });
  } catch (const Error& error) {
    log::Warning("the next job manager is left to clean up after job {}: {}", definition_.id(), error.what());
    return RetentionOf(definition_, *stored_outcome_, environment_.store != nullptr);
  }
  return retained;
}

// A job's end shows only once it is stored and cleaned up after.
void Job::RecordStatus() {
  info_.attempt = lifecycle_.attempt();
  if (!HasEnded(lifecycle_.status())) monitor_.SetStatus(lifecycle_.status());
  if (std::exchange(recorded_failures_, lifecycle_.failure_count()) == lifecycle_.failure_count()) return;
  RecordFailure(*lifecycle_.failure());
}

void Job::RecordFailure(const Error& error) {
  if (info_.failures.size() >= kRememberedFailures) info_.failures.erase(info_.failures.begin());
  info_.failures.push_back({WallTime::Now(), error});
  monitor_.Failed(error, /*restarts=*/!lifecycle_.outcome());
  if (lifecycle_.outcome()) {
    log::Info("job {} has failed: {}", info_.id, Describe(error));
  } else {
    log::Warning("job {} restarts: {}", info_.id, Describe(error));
  }
}

void Job::SweepBefore(uint64_t manifest_number) {
  UploadNames pinned = savepoint_ ? savepoint_->pinned : UploadNames();
  for (const auto& [reader, loan] : loans_) AddUploadNames(loan.manifest, pinned);
  sweeper_.Sweep({.number = manifest_number,
                  .manifest = newest_,
                  .checkpoints = RetainedCheckpoints(definition_.graph()),
                  .pinned = std::move(pinned)});
}

void Job::RecordCheckpoint(const pb::Manifest& manifest) {
  std::set<std::string_view> known;
  for (const pb::NodeSnapshot& node : newest_.nodes()) {
    for (const pb::StoredFile& file : node.keyed().files()) known.insert(file.upload());
  }
  const size_t manifest_bytes = manifest.ByteSizeLong();
  JobInfo::CheckpointInfo checkpoint{CheckpointId(manifest.checkpoint_id()), WallTime(manifest.completed_millis()),
                                     SteadyTime::Now() - triggered_at_, manifest_bytes, manifest_bytes};
  for (const pb::NodeSnapshot& node : manifest.nodes()) {
    for (const pb::StoredFile& file : node.keyed().files()) {
      if (!file.has_upload()) continue;
      checkpoint.bytes += file.size();
      if (!known.contains(file.upload())) checkpoint.uploaded_bytes += file.size();
    }
  }
  info_.last_checkpoint = checkpoint;
  ++info_.completed_checkpoints;
  monitor_.Completed(checkpoint);
}

pb::ManagerMessage Job::NewMessage() const {
  pb::ManagerMessage message;
  message.set_job_id(info_.id);
  message.set_attempt(lifecycle_.attempt());
  return message;
}

void Job::SendToReader(pb::ManagerMessage::ToReader content) const {
  const std::string worker = slots_.at(content.subtask()).worker_id();
  pb::ManagerMessage message = NewMessage();
  *message.mutable_to_reader() = std::move(content);
  environment_.workers.Send(worker, message);
}

void Job::Broadcast(const pb::ManagerMessage& message) const {
  for (const WorkerId& worker : workers_) environment_.workers.Send(worker, message);
}

}  // namespace millrace
