#include "jobmanager/job/job_ending.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "connectors/connector.h"
#include "connectors/sink_committer.h"
#include "connectors/table_proto.h"
#include "core/log.h"
#include "core/settings/job_settings.h"
#include "jobmanager/job/job_history.h"
#include "jobmanager/job/job_setup.h"
#include "jobmanager/job/sink_committers.h"
#include "jobmanager/named_jobs.h"
#include "proto/convert.h"
#include "proto/operators/table_io.pb.h"
#include "state/checkpoints/manifest_log.h"

namespace millrace {
namespace {

constexpr Millis kLongestPublication = 1min;

// The sources have told their consumer groups that all before the checkpoint is done, so its output must not be lost.
void PublishOutput(const pb::StoredJob& job, const pb::Manifest& newest, FileSystem& files, const TaskLease& lease) {
  const SteadyTime deadline = SteadyTime::Now() + kLongestPublication;
  for (const pb::Node& node : job.graph().nodes()) {
    pb::SinkSpec sink;
    if (!node.spec().UnpackTo(&sink)) continue;
    const std::vector<std::string> state = ConnectorStateOf(newest, node.id());
    // Even before the first checkpoint, a committer has to clear away what a writer that was killed has left.
    if ((state.empty() || newest.checkpoint_id() == 0) && !HasCommitter(FromProto(sink))) continue;
    // The job manager acts as the only subtask of one more attempt.
    ConnectorContext context = ContextOf(job, node, files);
    context.attempt = newest.attempt() + 1;
    context.subtask = {0, 1};
    context.lease = TaskLease([&] { return lease.IsHeld() && SteadyTime::Now() < deadline; });
    PublishLeftoverOutput(FromProto(sink), context, state);
  }
}

// Tells the consumer groups of the sources how far the checkpoint has read. A failure leaves a group behind.
void CommitGroupOffsets(const pb::StoredJob& job, const pb::Manifest& newest, FileSystem& files) {
  for (const pb::Node& node : job.graph().nodes()) {
    pb::SourceSpec source;
    if (!node.spec().UnpackTo(&source)) continue;
    try {
      CommitPosition(FromProto(source), ContextOf(job, node, files), ConnectorStateOf(newest, node.id()));
    } catch (const Error& error) {
      log::Warning("the last offsets of job {} were not committed to its consumer group: {}", job.id(), error.what());
    }
  }
}

// Returns whether the checkpoint is still needed.
bool PublishOrRetain(const pb::StoredJob& job, const JobStore* store, FileSystem& files, const TaskLease& lease) try {
  const std::optional<pb::Manifest> newest = ManifestLog(files, job.checkpoint_directory()).ReadNewest();
  if (!newest) return false;
  PublishOutput(job, *newest, files, lease);
  // An overwrite that was cut short has published nothing, so its input is still to be read.
  if (newest->checkpoint_id() != 0 && !Overwrites(job.graph())) CommitGroupOffsets(job, *newest, files);
  return false;
} catch (const Error& error) {
  lease.Require();
  log::Warning("job {} has ended with output that is not published: {}; to publish it, restore the job from {}",
               job.id(), error.what(), job.checkpoint_directory());
  RecoveryPoint(files, job.checkpoint_directory(), store != nullptr ? store->term() : Term())
      .Amend([](pb::Manifest& manifest) { manifest.mutable_execution()->set_is_disposable(false); });
  return true;
}

// Notes in a retained checkpoint that its committers have published it, as a savepoint does. A restore then needs
// nothing of what they have made, so the output may be moved.
void SettleCommitters(const pb::StoredJob& job, const JobStore* store, FileSystem& files, const TaskLease& lease) {
  std::map<std::string, TableWrite> writes;  // By node.
  for (const pb::Node& node : job.graph().nodes()) {
    pb::SinkSpec sink;
    if (node.spec().UnpackTo(&sink) && HasCommitter(FromProto(sink))) writes.emplace(node.id(), FromProto(sink));
  }
  if (writes.empty()) return;
  const auto settle = [&](pb::Manifest& manifest) {
    for (pb::NodeSnapshot& snapshot : *manifest.mutable_nodes()) {
      const auto write = writes.find(snapshot.node_id());
      if (write == writes.end() || snapshot.unkeyed().empty()) continue;
      const pb::Node& node = *std::ranges::find(job.graph().nodes(), snapshot.node_id(), &pb::Node::id);
      snapshot.set_unkeyed(SettleSinkState(write->second, ContextOf(job, node, files), snapshot.unkeyed()));
    }
  };
  RecoveryPoint(files, job.checkpoint_directory(), store != nullptr ? store->term() : Term()).Amend(settle);
  CleanUpSinks(job, files, lease);
}

// A job is drained for a savepoint, whose writing marks the checkpoint as disposable.
bool AwaitsSavepoint(const pb::Manifest& manifest) {
  return !manifest.execution().is_disposable() && std::ranges::any_of(manifest.nodes(), &pb::NodeSnapshot::is_drained);
}

bool AwaitsSavepoint(const std::string& directory, FileSystem& files) try {
  const std::optional<pb::Manifest> manifest = ManifestLog(files, directory).ReadNewest();
  return manifest && AwaitsSavepoint(*manifest);
} catch (const Error& error) {
  if (error.fault() == Fault::kTransient) throw;
  return false;  // Nothing could be restored from a damaged manifest.
}

std::optional<RetainedCheckpoint> CleanUpCheckpoints(const pb::StoredJob& job, const pb::StoredOutcome& outcome,
                                                     const JobStore* store, FileSystem& files, const TaskLease& lease) {
  const std::string& directory = job.checkpoint_directory();
  const bool has_failed = JobStatusNamed(outcome.status()) == JobStatus::kFailed;
  const bool may_hold_output = job.graph().publishes_at_checkpoints() && !outcome.has_published_all() && !has_failed;
  const bool holds_output = may_hold_output && PublishOrRetain(job, store, files, lease);
  std::optional<RetainedCheckpoint> retained = RetentionOf(job, outcome, store != nullptr);
  if (holds_output || AwaitsSavepoint(directory, files)) retained = {directory};
  if (!retained) {
    files.Remove(directory);
    CleanUpSinks(job, files, lease);
    return std::nullopt;
  }
  if (retained->expires) {
    pb::StoredRetention retention;
    retention.set_job_id(job.id());
    retention.set_checkpoint_directory(directory);
    retention.set_expires_millis(retained->expires->millis());
    store->AddRetention(std::move(retention));
  }
  if (!has_failed && !holds_output) SettleCommitters(job, store, files, lease);
  ManifestLog manifests(files, directory);
  if (std::optional<pb::Manifest> newest = manifests.ReadNewest()) {
    manifests.Prune({.number = manifests.number(),
                     .manifest = *std::move(newest),
                     .checkpoints = RetainedCheckpoints(job.graph()),
                     .has_ended = true});
  }
  return retained;
}

}  // namespace

JobInfo InfoOf(const pb::StoredOutcome& outcome) {
  JobInfo info{outcome.id(), outcome.name(), JobStatusNamed(outcome.status()), WallTime(outcome.submitted_millis()),
               WallTime(outcome.ended_millis())};
  RecallHistory(outcome.history(), info);
  info.sql = outcome.sql();
  info.is_query = outcome.is_query();
  info.has_own_checkpoint = outcome.has_own_checkpoint();
  if (outcome.has_named_plan()) info.named_plan = outcome.named_plan();
  if (!outcome.kept_checkpoints().empty()) info.retained_checkpoint = {outcome.kept_checkpoints()};
  const bool knows_cause = !info.failures.empty() && info.failures.back().error.what() == outcome.message();
  if (info.status == JobStatus::kFailed && !knows_cause) {
    info.failures.push_back({info.ended, {static_cast<Fault>(outcome.fault()), outcome.message(), outcome.hint()}});
  }
  return info;
}

pb::StoredOutcome OutcomeOf(const pb::StoredJob& job, JobStatus status, const std::optional<Error>& failure) {
  pb::StoredOutcome outcome;
  outcome.set_id(job.id());
  outcome.set_name(job.graph().name());
  outcome.set_submitted_millis(job.submitted_millis());
  outcome.set_ended_millis(WallTime::Now().millis());
  outcome.set_status(std::string(NameOf(status)));
  outcome.set_sql(job.graph().sql());
  outcome.set_is_query(IsQuery(job.graph()));
  if (NamedJobs::HasName(job.graph())) outcome.set_named_plan(NamedJobs::DigestOf(job.graph()));
  const std::optional<RetainedCheckpoint> retained = RetentionOf(job, outcome, /*is_stored=*/true);
  if (retained && !retained->expires) outcome.set_kept_checkpoints(retained->directory);
  if (status == JobStatus::kFailed) {
    outcome.set_fault(static_cast<uint32_t>(failure->fault()));
    outcome.set_message(failure->details().message);
    outcome.set_hint(failure->details().hint);
  }
  return outcome;
}

// The manifest comes first, because only a write to it is refused once a later term has the job.
void StoreEnding(const pb::StoredJob& job, const pb::StoredOutcome& outcome, const JobStore& store, FileSystem& files) {
  try {
    RecoveryPoint(files, job.checkpoint_directory(), store.term()).Amend([&](pb::Manifest& manifest) {
      manifest.mutable_execution()->set_outcome(outcome.status());
      *manifest.mutable_execution()->mutable_history() = outcome.history();
      const bool is_kept = RetentionOf(job, outcome, /*is_stored=*/true) || AwaitsSavepoint(manifest);
      manifest.mutable_execution()->set_is_disposable(!is_kept);
    });
  } catch (const Error& error) {
    // A job must be able to end with a damaged manifest, or on a full disk.
    store.RequireTerm();
    log::Warning("the end of job {} was not noted with its checkpoints: {}", job.id(), error.what());
  }
  try {
    store.End(outcome);
  } catch (const Error& error) {
    store.Remove(job.id());
    log::Warning("the outcome of job {} was not stored: {}", job.id(), error.what());
  }
}

std::optional<RetainedCheckpoint> RetentionOf(const pb::StoredJob& job, const pb::StoredOutcome& outcome,
                                              bool is_stored) {
  const JobStatus status = JobStatusNamed(outcome.status());
  const RetainedCheckpoint for_good{job.checkpoint_directory()};
  if (for_good.directory.empty() || status == JobStatus::kFinished) return std::nullopt;
  if (status == JobStatus::kFailed) return IsQuery(job.graph()) ? std::nullopt : std::optional(for_good);

  const Settings settings = FromProto(job.graph().settings());
  if (settings.Get(setting::kCheckpointRetention) == "RETAIN_ON_CANCELLATION") return for_good;
  const Millis duration = settings.Get(setting::kRetentionAfterCancel);
  if (settings.IsSet(setting::kCheckpointRetention) || !is_stored || duration == 0ms) return std::nullopt;
  const WallTime expires = WallTime(outcome.ended_millis()) + duration;
  if (expires == WallTime::Never()) return for_good;
  return RetainedCheckpoint{job.checkpoint_directory(), expires};
}

std::optional<RetainedCheckpoint> CleanUpAfter(const pb::StoredJob& job, const pb::StoredOutcome& outcome,
                                               const JobStore* store, FileSystem& files, const TaskLease& lease) {
  if (job.checkpoint_directory().empty()) {
    CleanUpSinks(job, files, lease);
    return std::nullopt;
  }
  std::optional<RetainedCheckpoint> retained = RetentionOf(job, outcome, store != nullptr);
  try {
    retained = CleanUpCheckpoints(job, outcome, store, files, lease);
  } catch (const Error& error) {
    if (error.fault() == Fault::kTransient) throw;
    log::Warning("the checkpoints of job {} were not cleaned up: {}", job.id(), error.what());
  }
  if (store != nullptr) store->Remove(job.id());
  return retained;
}

void RemoveCheckpoints(const std::string& directory, FileSystem& files) {
  const std::string parent(FolderOf(directory));
  if (directory.starts_with('/') && !files.Stat(parent)) {
    throw Error(Fault::kTransient, fmt::format("the folder {} is not there", parent));
  }
  files.Remove(directory);
}

}  // namespace millrace
