#pragma once

#include <deque>
#include <vector>

#include "jobmanager/job/job_status.h"
#include "proto/job_graph.pb.h"
#include "proto/metrics.pb.h"

namespace millrace {

uint64_t RowsIn(const pb::NodeMetrics& report);
std::optional<uint64_t> PendingRecords(const pb::NodeMetrics& report);

// The recent reports of one subtask of one node.
class History {
 public:
  // Keeps enough to look back over `span`.
  void Add(const pb::NodeMetrics& report, Millis span);

  const pb::NodeMetrics& latest() const { return latest_; }
  // The newest report that is at least so much older than the latest. An empty one stands for the attempt's start.
  const pb::NodeMetrics& Before(Millis span) const;

  // The readings, with rates over about the last `span`.
  SubtaskInfo Read(Millis span) const;
  // How long ago a row was last dropped as late or bad.
  Millis SinceLastDrop() const { return last_drop_ ? Millis(latest_.running_millis()) - *last_drop_ : kNever; }

 private:
  pb::NodeMetrics latest_;
  std::deque<pb::NodeMetrics> earlier_;  // In these readings the splits are merged into one.
  std::optional<Millis> last_drop_;
};

// What a diagnosis rests on, besides the job's info.
struct Evidence {
  pb::JobGraph graph;
  Millis delay = 0ms;                       // How long a condition must have lasted to be reported.
  std::vector<std::vector<History>> nodes;  // For each subtask of each.
  std::vector<uint32_t> unacknowledged;     // For each stage, the tasks that the checkpoint under way waits for.
};

}  // namespace millrace
