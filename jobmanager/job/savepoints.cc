#include "jobmanager/job/savepoints.h"

#include <fmt/format.h>

#include <algorithm>

#include "connectors/connector.h"
#include "connectors/table_proto.h"
#include "core/error.h"
#include "jobmanager/job/job_setup.h"
#include "jobmanager/restore/state_fit.h"
#include "jobmanager/store/recovery_point.h"
#include "proto/convert.h"
#include "proto/operators/table_io.pb.h"
#include "state/checkpoints/checkpoint_files.h"
#include "state/checkpoints/manifest_log.h"

namespace millrace {
namespace {

const pb::Node* FindNode(const pb::JobGraph& graph, const std::string& id) {
  const auto node = std::ranges::find(graph.nodes(), id, &pb::Node::id);
  return node != graph.nodes().end() ? &*node : nullptr;
}

// A copy that fails leaves nothing behind.
void CopyFiles(pb::Manifest& manifest, const std::string& from, const std::string& to, FileSystem& files) try {
  const CheckpointFiles source(files, from, 0);
  const CheckpointFiles target(files, to, 0);
  for (pb::NodeSnapshot& node : *manifest.mutable_nodes()) {
    if (node.has_keyed()) source.CopyTo(target, *node.mutable_keyed());
  }
} catch (const Error&) {
  files.Remove(to);
  throw;
}

// A drained job was told that time had ended, which does not hold for the one that follows it.
void UndoDraining(pb::Manifest& manifest) {
  if (std::ranges::none_of(manifest.nodes(), &pb::NodeSnapshot::is_drained)) return;
  for (pb::NodeSnapshot& node : *manifest.mutable_nodes()) {
    node.clear_is_drained();
    node.clear_input_ended();
    node.clear_watermark();
  }
}

pb::Manifest ReadSavepoint(const pb::StoredJob& job, const std::string& path, FileSystem& files) {
  const std::optional<FileInfo> folder = files.Stat(path);
  std::optional<pb::Manifest> saved =
      folder && folder->is_directory ? ManifestLog(files, path).ReadNewest() : std::nullopt;
  if (!saved) {
    throw Error(Fault::kEnvironment,
                fmt::format("there is no savepoint at {0}: {0}/manifest-000000000001 is missing", path),
                "name the folder that `millrace jobs savepoint` printed; Flink's own savepoints cannot be read");
  }

  if (SlotsNeeded(job.graph()) > saved->key_groups()) {
    throw Error(Fault::kQuery,
                fmt::format("the savepoint has {} key groups, which is the most parallelism that it allows",
                            saved->key_groups()));
  }
  return *std::move(saved);
}

}  // namespace

std::string ExportSavepoint(const pb::StoredJob& job, pb::Manifest checkpoint, const std::string& directory,
                            FileSystem& files, const TaskLease& is_running) {
  for (pb::NodeSnapshot& snapshot : *checkpoint.mutable_nodes()) {
    const pb::Node& node = *FindNode(job.graph(), snapshot.node_id());
    if (pb::SinkSpec sink; node.spec().UnpackTo(&sink)) {
      ConnectorContext context = ContextOf(job, node, files);
      context.lease = is_running;
      snapshot.set_unkeyed(SettleSinkState(FromProto(sink), context, snapshot.unkeyed()));
    }
  }
  const std::string path =
      fmt::format("{}/savepoint-{}-{}", directory, job.id().substr(0, 6), RandomId().substr(0, 12));
  CopyFiles(checkpoint, job.checkpoint_directory(), path, files);
  checkpoint.clear_execution();
  RecoveryPoint(files, path, {}).Commit(std::move(checkpoint));
  return path;
}

std::vector<StateFate> PreviewSavepoint(const pb::StoredJob& job, const std::string& path, FileSystem& files) {
  pb::Manifest saved = path.empty() ? pb::Manifest() : ReadSavepoint(job, path, files);
  return FitState(job, saved, files);
}

pb::Manifest ImportSavepoint(const pb::StoredJob& job, const std::string& path, FileSystem& files) {
  pb::Manifest saved = ReadSavepoint(job, path, files);
  RequireConsent(FitState(job, saved, files), RestoreConsent(FromProto(job.graph().settings())));
  UndoDraining(saved);
  files.CreateIfAbsent(job.checkpoint_directory() + kOwnFolderMark, "");
  CopyFiles(saved, path, job.checkpoint_directory(), files);
  saved.clear_attempt();
  saved.clear_execution();
  return saved;
}

}  // namespace millrace
