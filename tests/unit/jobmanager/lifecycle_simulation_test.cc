// Drives a job's life cycle and its checkpoint coordinator through events that are delayed, reordered, repeated and
// lost, with savepoints, stops, rescales and cancellations among them, and checks what must hold whatever their order.

#include <gtest/gtest.h>

#include <random>
#include <tuple>

#include "jobmanager/lifecycle/job_lifecycle.h"

namespace millrace {
namespace {

using Act = JobAction::Kind;
constexpr TaskIndex kTasks = 4;
constexpr int kToleratedFailures = 2;
constexpr Millis kEndOfChaos = 20s;
constexpr Millis kEndOfInput = 12s;

Settings RestartSettings() {
  Settings settings;
  settings.Set("restart-strategy.exponential-delay.initial-backoff", "50 ms");
  settings.Set("restart-strategy.exponential-delay.max-backoff", "400 ms");
  return settings;
}

// How often the runs have reached each path that matters.
using Coverage = std::map<std::string, int>;

// Plays the workers, the storage and the user.
class Simulation {
 public:
  Simulation(uint32_t seed, Coverage& coverage)
      : random_(seed),
        coverage_(coverage),
        job_({.checkpoints = {.interval = 100ms,
                              .min_pause = 20ms,
                              .timeout = 1s,
                              .tolerated_failures = kToleratedFailures,
                              .tolerates_timeouts = seed % 2 == 0},
              .restarts = RestartPolicy(RestartSettings(), INT64_MAX),
              .awaits_recovery = seed % 10 == 0,
              .open_timeout = 2s}) {
    if (OneIn(4)) queue_.emplace(TimeInChaos(), JobEvent{event::Cancel{OneIn(2) ? 0ms : 300ms}});
    is_cancelled_ = !queue_.empty();
    for (int faults = 0; faults < 6; ++faults) {
      queue_.emplace(TimeInChaos(), JobEvent{event::WorkerLost{OneIn(2) ? "a" : "b"}});
      // Requests come in bursts, so that they meet each other.
      const SteadyTime burst = TimeInChaos();
      const auto request = [&](decltype(JobEvent::what) what) {
        queue_.emplace(burst + Millis(random_() % 150), JobEvent{what});
      };
      if (OneIn(3)) request(event::WorkerLeaving{"a"});
      if (OneIn(2)) request(event::Rescale{static_cast<uint32_t>(1 + random_() % 3)});
      if (OneIn(2)) request(event::TakeSavepoint{});
      if (OneIn(5)) request(event::TakeSavepoint{.stops = true, .drains = OneIn(2)});
      if (OneIn(5)) request(event::WorkerLost{"b"});
    }
    if (job_.AwaitsRecovery()) queue_.emplace(random_() % 5000, JobEvent{event::Recovered{.last_attempt = 7}});
  }

  JobStatus Run() {
    for (int steps = 0; !HasEnded(job_.status()) && !testing::Test::HasFailure(); ++steps) {
      EXPECT_LT(steps, 100'000) << "the job does not end";
      if (job_.WantsSlots()) {
        EXPECT_FALSE(savepoint_ && savepoint_->stops) << "an attempt starts while the job is stopping";
        EXPECT_FALSE(job_.outcome());
        EXPECT_FALSE(std::exchange(holds_slots_, true));
        Deliver({event::SlotsGranted{{"a", "b"}, kTasks}});
      } else if (!queue_.empty() && queue_.begin()->first <= job_.NextDeadline()) {
        auto next = queue_.extract(queue_.begin());
        now_ = std::max(now_, next.key());
        Deliver(next.mapped());
      } else {
        EXPECT_NE(job_.NextDeadline(), SteadyTime::Never()) << "the job is stuck";
        now_ = std::max(now_, job_.NextDeadline());
        Deliver({event::TimePassed{}});
      }
    }
    EXPECT_TRUE(is_cleaned_up_);
    for (const auto& [time, late] : std::exchange(queue_, {})) EXPECT_TRUE(job_.Handle(late, now_).empty());
    EXPECT_TRUE(!savepoint_ || HasSavedToStop()) << "a request for a savepoint is never answered";
    EXPECT_TRUE(!job_.HasPublishedAll() || (attempt_.is_final_complete && attempt_.published.size() == kTasks));
    if (HasSavedToStop()) {
      EXPECT_EQ(stored_, savepoint_->checkpoint) << "the job has gone on beyond its savepoint";
      ++coverage_[savepoint_->drains ? "drained" : "stopped"];
    }
    if (job_.status() == JobStatus::kFinished) {
      EXPECT_TRUE(HasSavedToStop() || job_.HasPublishedAll());
    } else {
      EXPECT_TRUE(job_.status() == JobStatus::kCanceled ? is_cancelled_ : is_cancelled_ || has_fatal_fault_);
    }
    return job_.status();
  }

  uint32_t attempts() const { return job_.attempt(); }

 private:
  // What has truly reached the job manager, or storage, in the current attempt.
  struct Attempt {
    bool is_stopped = false;
    bool is_paused = false;
    bool is_asked_to_leave = false;
    bool is_final = false;  // Of the checkpoint that was triggered last.
    bool is_final_complete = false;
    CheckpointId triggered;
    CheckpointId completed;
    bool all_ended_at_trigger = false;
    int failures = 0;  // Of the checkpoint that was triggered last.
    bool has_failed_commit = false;
    std::set<TaskIndex> started, ended, acknowledged, published, failed_to_upload;
  };

  // The request that has been accepted, and not answered yet.
  struct Savepoint {
    bool stops = false;
    bool drains = false;
    bool has_usable_folder = false;
    bool has_drained = false;
    CheckpointId triggered_before;
    CheckpointId checkpoint;
    bool is_writing = false;
    bool is_written = false;
  };

  bool HasSavedToStop() const { return savepoint_ && savepoint_->stops && savepoint_->is_written; }
  bool OneIn(uint32_t chances) { return random_() % chances == 0; }
  SteadyTime TimeInChaos() { return SteadyTime(random_() % kEndOfChaos.count()); }
  bool Misfortune(uint32_t chances) { return now_ < SteadyTime(kEndOfChaos.count()) && OneIn(chances); }

  void Send(decltype(JobEvent::what) what, SteadyTime not_before = {}) {
    // A savepoint is written by the job and not by an attempt, which it may outlast.
    const bool is_of_attempt = !std::holds_alternative<event::SavepointWritten>(what);
    do {
      const Millis delay(random_() % (Misfortune(200) ? 3000 : 30));
      queue_.emplace(std::max(now_, not_before) + delay,
                     JobEvent{what, is_of_attempt ? std::optional(job_.attempt()) : std::nullopt});
    } while (Misfortune(8));
  }

  void Deliver(const JobEvent& event) {
    if (event.attempt == job_.attempt()) {
      if (const auto* started = std::get_if<event::TaskStarted>(&event.what)) attempt_.started.insert(started->task);
      if (const auto* ended = std::get_if<event::InputEnded>(&event.what)) attempt_.ended.insert(ended->task);
      if (const auto* done = std::get_if<event::Published>(&event.what)) attempt_.published.insert(done->task);
      const auto* acknowledged = std::get_if<event::Acknowledged>(&event.what);
      if (acknowledged != nullptr && acknowledged->id == attempt_.triggered)
        attempt_.acknowledged.insert(acknowledged->task);
    }
    NoteRequest(event);
    NoteSavepointAnswer(event);
    const uint64_t failures = job_.failure_count();
    for (const JobAction& action : job_.Handle(event, now_)) {
      EXPECT_FALSE(is_cleaned_up_);
      EXPECT_TRUE(!attempt_.is_stopped || action.kind == Act::kClaim || action.kind > Act::kStop);
      Perform(action);
    }
    const bool is_harmless = std::holds_alternative<event::Rescale>(event.what) ||
                             std::holds_alternative<event::WorkerLeaving>(event.what) ||
                             std::holds_alternative<event::Committed>(event.what) ||
                             std::holds_alternative<event::SavepointWritten>(event.what);
    EXPECT_TRUE(!is_harmless || job_.failure_count() == failures ||
                job_.failure()->details().message.find(" did not ") != std::string::npos)
        << "a move or a failed savepoint counts as a failure of the job";
    if (job_.failure_count() > failures) NoteFailure(event);
    const bool awaits_savepoint = savepoint_ && !savepoint_->is_writing;
    if (job_.status() == JobStatus::kRunning && !job_.IsEnding() && !job_.IsMoving() && !awaits_savepoint) {
      EXPECT_FALSE(attempt_.is_paused && !attempt_.is_final) << "the sources are paused for nothing";
      EXPECT_FALSE(attempt_.is_asked_to_leave) << "a worker waits to leave";
      EXPECT_EQ(job_.parallelism(), wanted_parallelism_) << "a rescale is forgotten";
    }
  }

  void NoteFailure(const JobEvent& event) {
    const std::string& cause = job_.failure()->details().message;
    if (cause.find("did not open") != std::string::npos) {
      EXPECT_LT(attempt_.started.size(), kTasks);
      ++coverage_["did not open"];
    }
    if (std::holds_alternative<event::WriteFailed>(event.what) && cause == "simulated") {
      EXPECT_EQ(attempt_.failures, kToleratedFailures) << "a failure that should be tolerated restarts the job";
      ++coverage_["failed too often"];
    }
  }

  void NoteRequest(const JobEvent& event) {
    if (const auto* rescale = std::get_if<event::Rescale>(&event.what)) wanted_parallelism_ = rescale->parallelism;
    if (const auto* recovered = std::get_if<event::Recovered>(&event.what))
      wanted_parallelism_ = recovered->parallelism;
    if (std::holds_alternative<event::WorkerLeaving>(event.what)) attempt_.is_asked_to_leave = true;
    const auto* request = std::get_if<event::TakeSavepoint>(&event.what);
    if (request == nullptr) return;
    if (job_.SavepointRefusal()) {
      ++coverage_["refused"];
      return;
    }
    EXPECT_FALSE(savepoint_) << "two savepoints are under way";
    savepoint_ = {.stops = request->stops, .drains = request->drains, .triggered_before = attempt_.triggered};
  }

  void NoteSavepointAnswer(const JobEvent& event) {
    if (!savepoint_) return;
    const auto* checked = std::get_if<event::SavepointFolderChecked>(&event.what);
    if (checked != nullptr && checked->savepoint == job_.savepoint_number()) {
      savepoint_->has_usable_folder = !checked->error;
    }
    const auto* written = std::get_if<event::SavepointWritten>(&event.what);
    if (written != nullptr && written->savepoint == job_.savepoint_number()) {
      savepoint_->is_writing = false;
      savepoint_->is_written = !written->error;
      if (attempt_.is_stopped) ++coverage_["written after its attempt"];
    }
  }

  void Perform(const JobAction& action) {
    switch (action.kind) {
      case Act::kClaim:
        EXPECT_FALSE(is_outcome_stored_);
        EXPECT_TRUE(!savepoint_ || savepoint_->is_writing) << "a savepoint waits for an attempt that has ended";
        if (savepoint_) ++coverage_["restarted during a savepoint"];
        EXPECT_EQ(job_.parallelism(), wanted_parallelism_);
        if (attempt_.is_paused && attempt_.completed == attempt_.triggered) ++coverage_["moved"];
        attempt_ = {.triggered = stored_, .completed = stored_};
        return Misfortune(20) ? SendFailure() : Send(event::Claimed{stored_});
      case Act::kDeploy:
        for (TaskIndex task = 0; task < kTasks; ++task) {
          if (!Misfortune(100)) Send(event::TaskStarted{task});
          Send(event::InputEnded{task}, SteadyTime(kEndOfInput.count() + task * 150));
        }
        return;
      case Act::kTrigger:
        EXPECT_TRUE(!std::exchange(attempt_.is_paused, action.pauses) || action.is_final) << "sources stay paused";
        attempt_.is_final = action.is_final;
        return Trigger(action.checkpoint);
      case Act::kCommit:
        return Commit(action.checkpoint, action.round);
      case Act::kReportFailedCheckpoint:
        EXPECT_LE(++attempt_.failures, kToleratedFailures);
        return;
      case Act::kRetryUploads:
        EXPECT_EQ(action.checkpoint, attempt_.triggered);
        EXPECT_FALSE(attempt_.failed_to_upload.empty());
        for (const TaskIndex task : std::exchange(attempt_.failed_to_upload, {})) Upload(task, action.round);
        return;
      case Act::kComplete:
        return Complete(action);
      case Act::kCheckSavepointFolder:
        return Send(event::SavepointFolderChecked{job_.savepoint_number(), SavepointError(6)});
      case Act::kDrain:
        EXPECT_TRUE(savepoint_->drains && savepoint_->has_usable_folder);
        savepoint_->has_drained = true;
        for (TaskIndex task = 0; task < kTasks; ++task) Send(event::InputEnded{task});
        return;
      case Act::kWriteSavepoint:
        return WriteSavepoint(action.checkpoint);
      case Act::kReportSavepoint:
        return ReportSavepoint(action.error.has_value());
      case Act::kStop:
        attempt_.is_stopped = true;
        for (const char* worker : {"a", "b"}) {
          if (!Misfortune(30)) Send(event::WorkerStopped{worker});
        }
        return;
      case Act::kReleaseSlots:
        EXPECT_TRUE(attempt_.is_stopped && std::exchange(holds_slots_, false));
        return;
      case Act::kStoreOutcome:
        EXPECT_FALSE(std::exchange(is_outcome_stored_, true));
        return;
      case Act::kCleanUp:
        EXPECT_TRUE(is_outcome_stored_ && !holds_slots_);
        EXPECT_FALSE(savepoint_ && savepoint_->is_writing) << "files are deleted that a savepoint is copying";
        is_cleaned_up_ = true;
    }
  }

  void Trigger(CheckpointId id) {
    EXPECT_EQ(attempt_.started.size(), kTasks);
    EXPECT_EQ(attempt_.completed, attempt_.triggered) << "two checkpoints are under way";
    EXPECT_FALSE(attempt_.is_final_complete);
    const bool follows_savepoint = savepoint_ && savepoint_->checkpoint != CheckpointId();
    EXPECT_FALSE(follows_savepoint && savepoint_->stops) << "a checkpoint follows that of a stop";
    if (follows_savepoint) ++coverage_["checkpointed during a savepoint"];
    EXPECT_GT(id, stored_);
    attempt_.triggered = id;
    attempt_.acknowledged.clear();
    attempt_.all_ended_at_trigger = attempt_.ended.size() == kTasks;
    attempt_.failures = 0;
    attempt_.has_failed_commit = false;
    for (TaskIndex task = 0; task < kTasks; ++task) Upload(task, 0);
  }

  // An upload that has failed is likely to fail again.
  void Upload(TaskIndex task, uint32_t round) {
    if (Misfortune(round == 0 ? 60 : 3)) {
      attempt_.failed_to_upload.insert(task);
      Send(event::WriteFailed{attempt_.triggered, round, {Fault::kTransient, "simulated"}});
    } else if (!Misfortune(150)) {
      Send(event::Acknowledged{task, attempt_.triggered});
    }
  }

  void Commit(CheckpointId id, uint32_t round) {
    EXPECT_EQ(id, attempt_.triggered);
    EXPECT_EQ(attempt_.acknowledged.size(), kTasks);
    EXPECT_TRUE(id > stored_ || attempt_.has_failed_commit) << "a checkpoint is committed twice";
    if (attempt_.has_failed_commit) ++coverage_["committed again"];
    const bool fails = Misfortune(40);
    // A write that reports a failure may have happened all the same.
    if (!fails || OneIn(2)) stored_ = id;
    attempt_.has_failed_commit = fails && OneIn(2);
    if (attempt_.has_failed_commit) {
      Send(event::WriteFailed{id, round, {Fault::kTransient, "simulated"}});
    } else if (fails) {
      SendFailure();
    } else {
      Send(event::Committed{id});
    }
  }

  void Complete(const JobAction& action) {
    EXPECT_EQ(action.checkpoint, stored_) << "output is released that recovery would repeat";
    EXPECT_TRUE(!action.is_final || attempt_.all_ended_at_trigger || job_.status() == JobStatus::kCancelling);
    if (attempt_.failures > 0) ++coverage_["completed after a failure"];
    attempt_.completed = action.checkpoint;
    attempt_.is_final_complete = action.is_final;
    for (TaskIndex task = 0; action.is_final && task < kTasks; ++task) {
      if (Misfortune(10)) {
        SendFailure();
      } else {
        Send(event::Published{task});
      }
    }
  }

  void WriteSavepoint(CheckpointId id) {
    ASSERT_TRUE(savepoint_);
    EXPECT_EQ(savepoint_->checkpoint, CheckpointId()) << "a savepoint is written twice";
    EXPECT_GT(id, savepoint_->triggered_before) << "the savepoint is older than its request";
    EXPECT_EQ(id, attempt_.completed) << "the savepoint would wait for output that nobody publishes";
    EXPECT_EQ(attempt_.is_paused, savepoint_->stops);
    EXPECT_TRUE(!savepoint_->stops || savepoint_->has_usable_folder);
    EXPECT_TRUE(!savepoint_->drains || (savepoint_->has_drained && attempt_.is_final_complete));
    savepoint_->checkpoint = id;
    savepoint_->is_writing = true;
    Send(event::SavepointWritten{job_.savepoint_number(), SavepointError(4)}, now_ + Millis(random_() % 400));
  }

  void ReportSavepoint(bool has_failed) {
    ASSERT_TRUE(savepoint_) << "a request is answered twice";
    EXPECT_FALSE(savepoint_->is_writing);
    EXPECT_EQ(has_failed, !savepoint_->is_written);
    EXPECT_TRUE(has_failed || !savepoint_->stops) << "a stop is reported before the job has ended";
    if (!has_failed) ++coverage_["saved"];
    if (has_failed && savepoint_->stops && savepoint_->checkpoint != CheckpointId()) ++coverage_["failed to stop"];
    savepoint_.reset();
  }

  std::optional<Error> SavepointError(uint32_t chances) {
    if (!OneIn(chances)) return std::nullopt;
    return Error(Fault::kEnvironment, "simulated");
  }

  void SendFailure() {
    const bool is_fatal = OneIn(25);
    has_fatal_fault_ |= is_fatal;
    Send(event::Failed{{is_fatal ? Fault::kData : Fault::kTransient, "simulated"}});
  }

  std::mt19937 random_;
  Coverage& coverage_;
  JobLifecycle job_;
  SteadyTime now_;
  std::multimap<SteadyTime, JobEvent> queue_;
  Attempt attempt_;
  std::optional<Savepoint> savepoint_;
  uint32_t wanted_parallelism_ = 1;
  CheckpointId stored_;
  bool is_cancelled_ = false;
  bool has_fatal_fault_ = false;
  bool holds_slots_ = false;
  bool is_outcome_stored_ = false;
  bool is_cleaned_up_ = false;
};

TEST(JobLifecycle, KeepsItsPromisesInEverySimulatedOrder) {
  std::map<JobStatus, int> outcomes;
  Coverage coverage;
  uint32_t attempts = 0;
  for (uint32_t seed = 0; seed < 1000 && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Simulation simulation(seed, coverage);
    ++outcomes[simulation.Run()];
    attempts += simulation.attempts();
  }
  EXPECT_EQ(outcomes.size(), 3u) << "the simulation no longer reaches every outcome";
  EXPECT_GT(attempts, 3000u);
  for (const char* path :
       {"saved", "stopped", "drained", "failed to stop", "refused", "moved", "written after its attempt",
        "did not open", "failed too often", "committed again", "completed after a failure",
        "checkpointed during a savepoint", "restarted during a savepoint"}) {
    EXPECT_GE(coverage[path], 10) << "the simulation hardly reaches: " << path;
  }
}

TEST(JobLifecycle, GivesALargeRestoreLongerToOpen) {
  JobLifecycle job({.open_timeout = 10s});
  for (const JobEvent& event : {JobEvent{event::SlotsGranted{{"a"}, 3}},
                                JobEvent{event::Claimed{.state_bytes = 50 << 20}}, JobEvent{event::TaskStarted{0}}}) {
    std::ignore = job.Handle(event, SteadyTime());
  }
  EXPECT_EQ(job.NextDeadline(), SteadyTime() + 60s);
  std::ignore = job.Handle({event::TimePassed{}}, job.NextDeadline());
  ASSERT_TRUE(job.failure());
  EXPECT_STREQ(job.failure()->what(), "task 1, and 1 more, did not open within millrace.task.open-timeout");
}

TEST(CheckpointCoordinator, ToleratesTimeoutsOnlyIfAsked) {
  for (const bool tolerates : {false, true}) {
    CheckpointCoordinator coordinator(
        {.interval = 1s, .timeout = 5s, .tolerated_failures = 1, .tolerates_timeouts = tolerates}, 1, CheckpointId(),
        SteadyTime());
    ASSERT_TRUE(coordinator.Begin(SteadyTime(1000)));
    ASSERT_TRUE(coordinator.HasTimedOut(SteadyTime(6000)));
    EXPECT_EQ(coordinator.TolerateTimeout(SteadyTime(6000)), tolerates);
    EXPECT_EQ(coordinator.NextDeadline(), SteadyTime(11'000));
    EXPECT_FALSE(coordinator.TolerateTimeout(SteadyTime(11'000)));
  }
}

TEST(RestartPolicy, BacksOffUpToItsLimitAndForgetsAfterCalm) {
  RestartPolicy policy(RestartSettings(), INT64_MAX);
  for (const Millis delay : {50ms, 75ms, 112ms, 168ms, 252ms, 378ms, 400ms, 400ms})
    EXPECT_EQ(policy.OnFailure(SteadyTime(1000)), delay);
  EXPECT_EQ(policy.OnFailure(SteadyTime(1000 + 3'600'000)), 50ms);
}

TEST(RestartPolicy, GivesUpAboveTheFailureRate) {
  Settings settings;
  settings.Set("restart-strategy.type", "failure-rate");
  RestartPolicy policy(settings, INT64_MAX);
  EXPECT_TRUE(policy.OnFailure(SteadyTime(0)));
  EXPECT_TRUE(policy.OnFailure(SteadyTime(61'000)));
  EXPECT_FALSE(policy.OnFailure(SteadyTime(62'000)));
}

}  // namespace
}  // namespace millrace
