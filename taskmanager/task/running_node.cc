#include "taskmanager/task/running_node.h"

namespace millrace {

RunningNode::RunningNode(const AttemptContext& attempt, uint32_t index, uint32_t subtask)
    : attempt_(attempt),
      index_(index),
      node_(attempt.graph().nodes(static_cast<int>(index))),
      connector_(attempt.connector),
      eval_{.zone = attempt.connector.zone} {
  connector_.operator_id = node_.id();
  connector_.directory += "/" + node_.id();
  connector_.subtask = {subtask, attempt.ParallelismOf(node_)};
}

pb::NodeMetrics RunningNode::Metrics() const {
  pb::NodeMetrics metrics;
  metrics.set_node(index_);
  metrics.set_subtask(connector_.subtask.index);
  metrics.set_rows_in(counters_.rows_in);
  metrics.set_rows_out(counters_.rows_out);
  metrics.set_bad_records(counters_.bad_records);
  metrics.set_late_rows(counters_.late_rows);
  metrics.set_cached_state_bytes(counters_.cached_state_bytes);
  return metrics;
}

std::vector<const pb::NodeSnapshot*> RunningNode::RestoredSnapshots() const {
  std::vector<const pb::NodeSnapshot*> snapshots;
  for (const pb::NodeSnapshot& snapshot : attempt_.deployment.restore().nodes()) {
    if (snapshot.node_id() == node_.id()) snapshots.push_back(&snapshot);
  }
  return snapshots;
}

std::vector<std::string> RunningNode::RestoredUnkeyed() const {
  std::vector<std::string> states;
  for (const pb::NodeSnapshot* snapshot : RestoredSnapshots()) {
    if (snapshot->has_unkeyed()) states.push_back(snapshot->unkeyed());
  }
  return states;
}

pb::NodeSnapshot RunningNode::EmptySnapshot() const {
  pb::NodeSnapshot snapshot;
  snapshot.set_node_id(node_.id());
  snapshot.set_subtask(connector_.subtask.index);
  return snapshot;
}

}  // namespace millrace
