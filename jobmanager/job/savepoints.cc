#include "jobmanager/job/savepoints.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "connectors/connector.h"
#include "connectors/table_proto.h"
#include "core/error.h"
#include "io/confinement.h"
#include "jobmanager/job/job_setup.h"
#include "jobmanager/restore/state_fit.h"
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
  std::vector<pb::StoredFile*> uploads;
  for (pb::NodeSnapshot& node : *manifest.mutable_nodes())
    std::ranges::copy(UploadsOf(node), std::back_inserter(uploads));
  CheckpointFiles(files, from, 0).CopyTo(CheckpointFiles(files, to, 0), uploads);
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

SavedState ReadSavepoint(const pb::StoredJob& job, const std::string& path, FileSystem& files) {
  SavedState saved = ReadSavedState(path, files);
  if (SlotsNeeded(job.graph()) > saved.manifest.key_groups()) {
    throw Error(Fault::kQuery,
                fmt::format("the savepoint has {} key groups, which is the most parallelism that it allows",
                            saved.manifest.key_groups()));
  }
  return saved;
}

// Whoever names an earlier checkpoint asks for the output since to be repeated. The output that the checkpoint itself
// holds has been published as a rule, and a sink must not take it for an error that later output has been too.
void SettlePublishedOutput(const pb::StoredJob& job, pb::Manifest& manifest, FileSystem& files) {
  for (pb::NodeSnapshot& snapshot : *manifest.mutable_nodes()) {
    try {
      SettleIfSink(job, snapshot, files, TaskLease([] { return false; }));
    } catch (const Error& error) {
      // The snapshot stays as it is, so the new job publishes what is left.
      if (error.fault() != Fault::kTransient) throw;
    }
  }
}

bool HasLaterCheckpoint(const SavedState& saved, FileSystem& files) try {
  const std::optional<pb::Manifest> newest = ManifestLog(files, saved.folder).ReadNewest();
  return newest && newest->checkpoint_id() > saved.manifest.checkpoint_id();
} catch (const Error& error) {
  if (error.fault() == Fault::kTransient) throw;
  return true;  // The newest manifest is damaged, and the one that was named is not.
}

}  // namespace

SavedState ReadSavedState(const std::string& path, FileSystem& files) {
  const std::optional<FileInfo> found = files.Stat(path);
  std::string folder = path;
  std::optional<pb::Manifest> saved;
  if (found && found->is_directory) {
    saved = ManifestLog(files, path).ReadNewest();
  } else if (FileName(path).starts_with(ManifestLog::kPrefix)) {
    folder = FolderOf(path);
    CheckAllowed(folder, PathUse::kRestoreState);
    if (!found) {
      throw Error(Fault::kEnvironment, fmt::format("there is no checkpoint {}", path),
                  "a job keeps only as many as execution.checkpointing.num-retained says");
    }
    saved = ReadManifest(files, path);
  }
  if (!saved) {
    throw Error(
        Fault::kEnvironment, fmt::format("there is no savepoint at {0}: {0}/manifest-000000000001 is missing", path),
        "name the folder that `millrace jobs savepoint` printed; one of Flink's is for `millrace state from-flink`");
  }

  return {*std::move(saved), std::move(folder)};
}

void SettleIfSink(const pb::StoredJob& job, pb::NodeSnapshot& snapshot, FileSystem& files,
                  const TaskLease& may_publish) {
  const pb::Node* const node = FindNode(job.graph(), snapshot.node_id());
  pb::SinkSpec sink;
  if (node == nullptr || !node->spec().UnpackTo(&sink)) return;
  ConnectorContext context = ContextOf(job, *node, files);
  context.lease = may_publish;
  snapshot.set_unkeyed(SettleSinkState(FromProto(sink), context, snapshot.unkeyed()));
}

std::vector<StateFate> PreviewSavepoint(const pb::StoredJob& job, const std::string& path, FileSystem& files) {
  pb::Manifest saved = path.empty() ? pb::Manifest() : ReadSavepoint(job, path, files).manifest;
  return FitState(job, saved, files);
}

pb::Manifest ImportSavepoint(const pb::StoredJob& job, const std::string& path, FileSystem& files) {
  SavedState state = ReadSavepoint(job, path, files);
  const bool is_earlier = state.folder != path && HasLaterCheckpoint(state, files);
  pb::Manifest saved = std::move(state.manifest);
  RequireConsent(FitState(job, saved, files), RestoreConsent(FromProto(job.graph().settings())));
  if (is_earlier) SettlePublishedOutput(job, saved, files);
  UndoDraining(saved);
  files.CreateIfAbsent(job.checkpoint_directory() + kOwnFolderMark, "");
  CopyFiles(saved, state.folder, job.checkpoint_directory(), files);
  saved.clear_attempt();
  saved.clear_execution();
  return saved;
}

}  // namespace millrace
