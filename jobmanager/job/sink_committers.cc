#include "jobmanager/job/sink_committers.h"

#include "connectors/description.h"
#include "connectors/table_proto.h"
#include "core/log.h"
#include "jobmanager/job/job_setup.h"

namespace millrace {

SinkCommitters::SinkCommitters(const pb::StoredJob& job, uint32_t attempt, FileSystem& files, const TaskLease& lease) {
  for (const pb::Node& node : job.graph().nodes()) {
    pb::SinkSpec spec;
    if (!node.spec().UnpackTo(&spec)) continue;
    const TableWrite write = FromProto(spec);
    if (!HasCommitter(write)) continue;
    ConnectorContext context = ContextOf(job, node, files);
    context.attempt = attempt;
    context.lease = lease;
    sinks_.push_back({node.id(), write.table, OpenCommitter(write, context)});
  }
}

void SinkCommitters::Recover(const pb::Manifest& manifest) {
  ForEach([&](const Sink& sink) { sink.committer->Recover(ConnectorStateOf(manifest, sink.node_id)); });
}

void SinkCommitters::Postpone(pb::Manifest& manifest) const {
  ForEach([&](const Sink& sink) {
    for (pb::NodeSnapshot& snapshot : *manifest.mutable_nodes()) {
      if (snapshot.node_id() != sink.node_id || snapshot.unkeyed().empty()) continue;
      if (std::optional<std::string> postponed = sink.committer->Postpone(snapshot.unkeyed())) {
        snapshot.set_unkeyed(*std::move(postponed));
        snapshot.clear_input_ended();
      }
    }
  });
}

void SinkCommitters::Commit(const pb::Manifest& manifest) {
  ForEach([&](const Sink& sink) {
    sink.committer->Commit(CheckpointId(manifest.checkpoint_id()), ConnectorStateOf(manifest, sink.node_id));
  });
}

void SinkCommitters::CleanUp() {
  ForEach([](const Sink& sink) { sink.committer->CleanUp(); });
}

void SinkCommitters::ForEach(const std::function<void(const Sink&)>& call) const {
  for (const Sink& sink : sinks_) {
    try {
      call(sink);
    } catch (const Error& error) {
      throw connectors::AboutTable(sink.table, error);
    }
  }
}

void CleanUpSinks(const pb::StoredJob& job, FileSystem& files, const TaskLease& lease) try {
  SinkCommitters(job, /*attempt=*/0, files, lease).CleanUp();
} catch (const Error& error) {
  log::Warning("the sinks of job {} were not cleaned up after: {}", job.id(), error.what());
}

}  // namespace millrace
