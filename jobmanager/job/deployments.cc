#include "jobmanager/job/deployments.h"

#include <set>

#include "core/data/key_groups.h"

namespace millrace {

std::map<std::string, pb::Deployment> MakeDeployments(const pb::StoredJob& job, const std::vector<pb::Hello>& slots,
                                                      const pb::Manifest& restore) {
  pb::Deployment common;
  *common.mutable_graph() = job.graph();
  common.mutable_graph()->clear_scalable();
  common.mutable_slots()->Assign(slots.begin(), slots.end());
  common.set_checkpoint_directory(job.checkpoint_directory());
  *common.mutable_restore() = restore;
  for (pb::NodeSnapshot& node : *common.mutable_restore()->mutable_nodes()) {
    if (node.has_keyed()) node.mutable_keyed()->clear_files();
  }
  std::map<std::string, pb::Deployment> deployments;
  for (const pb::Hello& slot : slots) deployments.try_emplace(slot.worker_id(), common);

  std::map<std::string, uint32_t> parallelisms;  // By node.
  for (const pb::Node& node : job.graph().nodes()) {
    parallelisms[node.id()] = job.graph().stages(static_cast<int>(node.stage())).parallelism();
  }
  const KeyGroups key_groups(restore.key_groups());
  for (int place = 0; place < restore.nodes_size(); ++place) {
    const pb::KeyedSnapshot& keyed = restore.nodes(place).keyed();
    const auto parallelism = parallelisms.find(restore.nodes(place).node_id());
    if (keyed.files().empty() || parallelism == parallelisms.end()) continue;
    std::set<std::string> owners;
    for (uint32_t group = keyed.begin_group(); group < keyed.end_group(); ++group) {
      owners.insert(slots.at(key_groups.Owner(static_cast<KeyGroup>(group), parallelism->second)).worker_id());
    }
    for (const std::string& worker : owners) {
      *deployments.at(worker).mutable_restore()->mutable_nodes(place)->mutable_keyed() = keyed;
    }
  }
  return deployments;
}

}  // namespace millrace
