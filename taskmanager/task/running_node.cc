#include "taskmanager/task/running_node.h"

namespace millrace {

RunningNode::RunningNode(const AttemptContext& attempt, uint32_t index, uint32_t subtask, TaskProgress& progress)
    : attempt_(attempt),
      index_(index),
      node_(attempt.graph().nodes(static_cast<int>(index))),
      progress_(progress),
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
  metrics.set_running_millis((SteadyTime::Now() - created_).count());
  metrics.set_busy_micros(counters_.time.busy.Micros());
  metrics.set_backpressured_micros(counters_.time.backpressured.Micros());
  metrics.set_rows_out(counters_.rows_out.get());
  if (const Watermark in = counters_.input_watermark.get(); in != kNoWatermark)
    metrics.set_input_watermark(in.millis());
  if (const Watermark out = counters_.output_watermark.get(); out != kNoWatermark)
    metrics.set_output_watermark(out.millis());
  metrics.set_has_ended(counters_.has_ended.get());
  metrics.set_bad_records(counters_.bad_records.get());
  metrics.set_late_rows(counters_.late_rows.get());
  metrics.set_cached_state_bytes(counters_.cached_state_bytes.get());
  metrics.set_disk_state_bytes(counters_.disk_state_bytes.get());
  metrics.set_join_probes(counters_.join_probes.get());
  metrics.set_join_candidates(counters_.join_candidates.get());
  metrics.set_join_matches(counters_.join_matches.get());
  return metrics;
}

bool RunningNode::IsTimeToMeasure(WallTime now) {
  constexpr Millis kInterval = 250ms;
  if (std::chrono::abs(now - last_measured_) < kInterval) return false;
  last_measured_ = now;
  return true;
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
