#include "jobmanager/job/job_setup.h"

#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>

#include "connectors/connector.h"
#include "connectors/lookup.h"
#include "connectors/sink_committer.h"
#include "connectors/table_proto.h"
#include "core/settings/job_settings.h"
#include "core/settings/query_settings.h"
#include "io/storage.h"
#include "jobmanager/job/savepoints.h"
#include "jobmanager/job/sink_committers.h"
#include "jobmanager/restore/saved_operators.h"
#include "proto/convert.h"
#include "proto/operators/lookup_join.pb.h"

namespace millrace {
namespace {

// A command should end with its error. A cluster keeps trying, so that a job outlasts an outage.
constexpr int64_t kMostRestartsInARowOfCommand = 3;

}  // namespace

uint32_t ChooseKeyGroups(const pb::JobGraph& graph) {
  const Settings settings = FromProto(graph.settings());
  const uint32_t parallelism = SlotsNeeded(graph);
  const auto groups = static_cast<uint32_t>(settings.Get(setting::kMaxParallelism));
  if (parallelism <= groups) return groups;
  if (!settings.IsSet(setting::kMaxParallelism)) return std::bit_ceil(parallelism);
  throw Error(Fault::kQuery, fmt::format("the job's parallelism of {} is above pipeline.max-parallelism, which is {}",
                                         parallelism, groups));
}

void RemoveStorageSettings(pb::JobGraph& graph) {
  for (const auto& [key, value] : OptionMap(graph.settings().begin(), graph.settings().end())) {
    if (key.starts_with(kStoragePrefix)) graph.mutable_settings()->erase(key);
  }
}

bool IsQuery(const pb::JobGraph& graph) {
  return std::any_of(graph.nodes().begin(), graph.nodes().end(),
                     [](const pb::Node& node) { return node.spec().Is<pb::CollectSpec>(); });
}

bool Overwrites(const pb::JobGraph& graph) {
  return std::ranges::any_of(graph.nodes(), [](const pb::Node& node) {
    pb::SinkSpec sink;
    return node.spec().UnpackTo(&sink) && sink.overwrite();
  });
}

uint32_t SlotsNeeded(const pb::JobGraph& graph) {
  uint32_t slots = 1;
  for (const pb::Stage& stage : graph.stages()) slots = std::max(slots, stage.parallelism());
  return slots;
}

size_t CountTasks(const pb::JobGraph& graph) {
  size_t tasks = 0;
  for (const pb::Stage& stage : graph.stages()) tasks += stage.parallelism();
  return tasks;
}

size_t RetainedCheckpoints(const pb::JobGraph& graph) {
  return std::max<int64_t>(FromProto(graph.settings()).Get(setting::kRetainedCheckpoints), 1);
}

uint32_t ParallelismOf(const pb::JobGraph& graph) { return FromProto(graph.settings()).Get(setting::kParallelism); }

uint32_t ParallelismAt(const pb::Manifest& manifest, const pb::JobGraph& graph) {
  return manifest.execution().parallelism() > 0 ? manifest.execution().parallelism() : ParallelismOf(graph);
}

void SetParallelism(pb::JobGraph& graph, uint32_t parallelism) {
  if (parallelism == ParallelismOf(graph)) return;
  (*graph.mutable_settings())[std::string(setting::kParallelism.key)] = std::to_string(parallelism);
  *graph.mutable_nodes() = graph.scalable().nodes();
  *graph.mutable_stages() = graph.scalable().stages();
  for (pb::Stage& stage : *graph.mutable_stages()) {
    if (stage.parallelism() == 0) stage.set_parallelism(parallelism);
  }
}

std::string ChooseCheckpointDirectory(const pb::StoredJob& job, bool is_cluster, const std::string& data_directory) {
  const pb::JobGraph& graph = job.graph();
  const Settings settings = FromProto(graph.settings());
  const bool is_asked_for =
      settings.IsSet(setting::kCheckpointInterval) && settings.Get(setting::kCheckpointInterval) > 0ms;
  const bool is_needed = (is_cluster && !IsQuery(graph)) || (graph.publishes_at_checkpoints() && !graph.bounded());
  if (!is_asked_for && !is_needed && settings.Get(setting::kRecoveryPath).empty()) return {};
  const std::string_view chosen = settings.Get(setting::kCheckpointDirectory);
  return fmt::format("{}/{}", chosen.empty() ? data_directory + "/checkpoints" : StoragePath(chosen), job.id());
}

ConnectorContext ContextOf(const pb::StoredJob& job, const pb::Node& node, FileSystem& files) {
  return {.job_id = job.id(),
          .operator_id = node.id(),
          .subtask = {0, job.graph().stages(static_cast<int>(node.stage())).parallelism()},
          .zone = TimeZone::Named(FromProto(job.graph().settings()).Get(setting::kLocalTimeZone)),
          .files = &files};
}

std::vector<std::string> ConnectorStateOf(const pb::Manifest& manifest, const std::string& node_id) {
  std::vector<std::string> state;
  for (const pb::NodeSnapshot& snapshot : manifest.nodes()) {
    if (snapshot.node_id() == node_id && !snapshot.unkeyed().empty()) state.push_back(snapshot.unkeyed());
  }
  return state;
}

std::string SavepointOf(const pb::JobGraph& graph) {
  const std::string path(FromProto(graph.settings()).Get(setting::kRecoveryPath));
  return path.empty() ? path : StoragePath(path);
}

pb::Manifest PrepareFirstManifest(const pb::StoredJob& job, FileSystem& files,
                                  const std::map<std::string, std::string>& positions) {
  const std::string savepoint = SavepointOf(job.graph());
  pb::Manifest manifest = savepoint.empty() ? pb::Manifest() : ImportSavepoint(job, savepoint, files);
  manifest.set_job_id(job.id());
  DescribeOperators(job.graph(), manifest);
  manifest.set_completed_millis(job.submitted_millis());
  if (savepoint.empty()) manifest.set_key_groups(ChooseKeyGroups(job.graph()));
  bool has_prepared_sink = false;
  absl::Cleanup unprepare = [&] {
    if (has_prepared_sink) CleanUpSinks(job, files);
  };
  for (const pb::Node& node : job.graph().nodes()) {
    pb::SinkSpec sink;
    const bool is_sink = node.spec().UnpackTo(&sink);
    const bool is_restored = std::ranges::count(manifest.nodes(), node.id(), &pb::NodeSnapshot::node_id) > 0;
    if (is_restored && !(is_sink && HasCommitter(FromProto(sink)))) continue;
    const ConnectorContext context = ContextOf(job, node, files);
    pb::NodeSnapshot snapshot;
    snapshot.set_node_id(node.id());
    // A node's input has ended only if all its snapshots say so. That is for the saved ones to decide.
    snapshot.set_input_ended(is_restored);
    if (pb::SourceSpec source; node.spec().UnpackTo(&source)) {
      snapshot.set_unkeyed(positions.contains(node.id()) ? positions.at(node.id())
                                                         : PrepareSource(FromProto(source), context));
    }
    if (pb::LookupJoinSpec join; node.spec().UnpackTo(&join)) {
      PrepareLookup({FromProto(join.table()), FromProto(join.key_columns())}, context);
    }
    if (is_sink) {
      snapshot.set_unkeyed(PrepareSink(FromProto(sink), context));
      has_prepared_sink = true;
    }
    if (snapshot.has_unkeyed()) *manifest.add_nodes() = std::move(snapshot);
  }
  std::move(unprepare).Cancel();
  return manifest;
}

JobLifecycle::Options LifecycleOptions(const pb::StoredJob& job, uint32_t last_attempt, bool is_cluster,
                                       SteadyTime now) {
  const Settings settings = FromProto(job.graph().settings());
  JobLifecycle::Options options{.stores_checkpoints = !job.checkpoint_directory().empty(),
                                .parallelism = ParallelismOf(job.graph()),
                                .last_attempt = last_attempt};
  if (last_attempt == 0) options.slot_deadline = now + settings.Get(setting::kSlotRequestTimeout);
  if (const Millis timeout = settings.Get(setting::kTaskOpenTimeout); timeout > 0ms) options.open_timeout = timeout;
  options.checkpoints.timeout = settings.Get(setting::kCheckpointTimeout);
  options.checkpoints.tolerated_failures = settings.Get(setting::kTolerableFailedCheckpoints);
  options.checkpoints.tolerates_timeouts = settings.IsSet(setting::kTolerableFailedCheckpoints);
  if (!options.stores_checkpoints) return options;
  options.checkpoints.interval = settings.Get(setting::kCheckpointInterval);
  options.checkpoints.min_pause = settings.Get(setting::kCheckpointMinPause);
  options.restarts = RestartPolicy(settings, is_cluster ? INT64_MAX : kMostRestartsInARowOfCommand);
  return options;
}

}  // namespace millrace
