#include "jobmanager/job/group_offsets.h"

#include "connectors/connector.h"
#include "connectors/table_proto.h"
#include "core/log.h"
#include "jobmanager/job/job_setup.h"
#include "proto/operators/table_io.pb.h"
#include "state/checkpoints/manifest_log.h"

namespace millrace {

void CommitGroupOffsets(const pb::StoredJob& job, FileSystem& files) {
  const std::optional<pb::Manifest> newest = ManifestLog(files, job.checkpoint_directory()).ReadNewest();
  if (!newest || newest->checkpoint_id() == 0) return;
  for (const pb::Node& node : job.graph().nodes()) {
    pb::SourceSpec source;
    if (!node.spec().UnpackTo(&source)) continue;
    std::vector<std::string> state;
    for (const pb::NodeSnapshot& snapshot : newest->nodes()) {
      if (snapshot.node_id() == node.id()) state.push_back(snapshot.unkeyed());
    }
    try {
      CommitPosition(FromProto(source), ContextOf(job, node, files), state);
    } catch (const Error& error) {
      log::Warning("the last offsets of job {} were not committed to its consumer group: {}", job.id(), error.what());
    }
  }
}

}  // namespace millrace
