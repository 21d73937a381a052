// The operator, the key or the client that sets a job's pace.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "jobmanager/monitor/diagnosis.h"
#include "jobmanager/monitor/wording.h"
#include "proto/operators/aggregate.pb.h"
#include "proto/operators/lookup_join.pb.h"
#include "proto/operators/table_io.pb.h"

namespace millrace {
namespace {

// Shares of a task's time.
constexpr double kSaturated = 0.9;
constexpr double kMuch = 0.4;

// A key is hot if it has this share of an operator's rows. It takes less where the key's subtask cannot keep up.
constexpr double kHotShare = 0.75;
constexpr double kLeastRateOfHotKey = 500;
constexpr uint32_t kLeastSample = 32;

// One subtask of one node.
struct SubtaskOfNode {
  uint32_t node = 0;
  uint32_t subtask = 0;
};

SubtaskInfo Read(const Examination& examination, SubtaskOfNode place) {
  return examination.evidence.nodes[place.node][place.subtask].Read(examination.evidence.delay);
}

// The longest that a subtask has waited to send to this stage.
double WaitBefore(const Examination& examination, uint32_t stage) {
  double wait = 0;
  for (const NodeInfo& node : examination.job.nodes) {
    for (const NodeInfo::Input& input : node.inputs) {
      if (node.stage != stage || examination.job.nodes[input.node].stage == stage) continue;
      for (uint32_t subtask = 0; subtask < examination.evidence.nodes[input.node].size(); ++subtask)
        wait = std::max(wait, Read(examination, {input.node, subtask}).backpressured);
    }
  }
  return wait;
}

// The busiest node of the stage's busiest task, if that task holds up what comes before it.
std::optional<SubtaskOfNode> FindBottleneck(const Examination& examination, uint32_t stage) {
  uint32_t subtask = 0;
  for (uint32_t each = 1; each < examination.evidence.graph.stages(static_cast<int>(stage)).parallelism(); ++each) {
    if (examination.TaskLoad(stage, each).busy > examination.TaskLoad(stage, subtask).busy) subtask = each;
  }
  std::optional<SubtaskOfNode> busiest;
  bool has_source = false;
  for (uint32_t node = 0; node < examination.job.nodes.size(); ++node) {
    if (examination.job.nodes[node].stage != stage) continue;
    if (!examination.IsSettled(node)) return std::nullopt;
    has_source |= examination.job.nodes[node].inputs.empty();
    if (!busiest || Read(examination, {node, subtask}).busy > Read(examination, *busiest).busy)
      busiest = {node, subtask};
  }
  const TaskTime load = examination.TaskLoad(stage, subtask);
  const bool holds_up =
      has_source ? load.busy >= kSaturated
                 : load.busy >= kMuch && load.busy > load.backpressured && WaitBefore(examination, stage) >= kMuch;
  return holds_up ? busiest : std::nullopt;
}

std::string RemedyFor(const pb::Node& node) {
  if (node.spec().Is<pb::SinkSpec>())
    return "check the system that it writes to; if that has room to spare, raise the parallelism";
  if (node.spec().Is<pb::LookupJoinSpec>())
    return "give the lookup table a cache or an index, or raise the parallelism";
  if (node.spec().Is<pb::GroupAggregateSpec>())
    return "raise the parallelism with `millrace jobs rescale`, or turn on 'table.exec.mini-batch.enabled'";
  return "raise the parallelism with `millrace jobs rescale`, and add task managers if their cores are busy";
}

void ReportBottleneck(Examination& examination, SubtaskOfNode place) {
  const NodeInfo& node = examination.job.nodes[place.node];
  const SubtaskInfo read = Read(examination, place);
  const std::string name = examination.NameOf(place.node);
  if (node.inputs.empty()) {
    // A source that reads flat out is as it should be, unless its input grows faster still.
    const History& history = examination.evidence.nodes[place.node][place.subtask];
    const std::optional<uint64_t> before = PendingRecords(history.Before(examination.evidence.delay));
    if (!before || read.pending_records <= before) return;
    return examination.Report("falling-behind", place.node,
                              fmt::format("{} reads as fast as it can, and its backlog has grown to {}", name,
                                          CountText(node.Total().pending_records.value_or(0), "message")),
                              "raise the parallelism with `millrace jobs rescale`, up to the number of partitions");
  }
  const std::string subject = node.subtasks.size() > 1 ? fmt::format("its subtask {}", place.subtask + 1) : "it";
  examination.Report(
      "backpressure", place.node,
      fmt::format(
          "{} causes backpressure: {} is busy {} of the time, with {} a second, and what comes before it has to wait",
          name, subject, PercentText(read.busy), CountText(std::llround(read.rows_in_per_second), "row")),
      RemedyFor(examination.Node(place.node)));
}

// Looks at one port of one subtask. Returns whether it has a hot key.
bool ReportHotKey(Examination& examination, SubtaskOfNode place, int port, bool is_bottleneck) {
  const Millis delay = examination.evidence.delay;
  const std::vector<History>& subtasks = examination.evidence.nodes[place.node];
  const auto recent_rows = [&](const History& history) -> double {
    const pb::NodeMetrics& before = history.Before(delay);
    if (port >= before.ports_size()) return 0;
    return static_cast<double>(history.latest().ports(port).rows() - before.ports(port).rows());
  };
  const History& own = subtasks[place.subtask];
  const pb::NodeMetrics::Port& sample = own.latest().ports(port);
  if (recent_rows(own) == 0 || sample.rows_sampled() < kLeastSample ||
      sample.key() != own.Before(delay).ports(port).key())
    return false;
  double all_rows = 0;
  for (const History& history : subtasks) all_rows += recent_rows(history);
  const double subtask_share = recent_rows(own) / all_rows;
  const double share = subtask_share * sample.rows_with_key() / sample.rows_sampled();
  const bool is_hot = (is_bottleneck && share > 1.25 / static_cast<double>(subtasks.size())) ||
                      (share >= kHotShare && Read(examination, place).rows_in_per_second >= kLeastRateOfHotKey);
  if (!is_hot) return false;
  examination.Report(
      "hot-key", place.node,
      fmt::format(
          "the key {} is hot: it has about {} of the rows that reach {}, so that subtask {} of {} does {} of the work",
          sample.key(), PercentText(share), examination.NameOf(place.node), place.subtask + 1, subtasks.size(),
          PercentText(subtask_share)),
      examination.Node(place.node).spec().Is<pb::GroupAggregateSpec>()
          ? "more subtasks do not help one key; with 'table.exec.mini-batch.enabled', rows are aggregated before the "
            "shuffle"
          : "more subtasks do not help one key; filter it out if it stands for a missing value, or choose a finer key");
  return true;
}

bool ReportHotKeys(Examination& examination, uint32_t node, std::optional<SubtaskOfNode> bottleneck) {
  const std::vector<History>& subtasks = examination.evidence.nodes[node];
  if (subtasks.size() < 2 || !examination.IsSettled(node)) return false;
  bool has_hot_key = false;
  for (uint32_t subtask = 0; subtask < subtasks.size(); ++subtask) {
    for (int port = 0; port < subtasks[subtask].latest().ports_size(); ++port)
      has_hot_key |= ReportHotKey(examination, {node, subtask}, port, bottleneck && bottleneck->subtask == subtask);
  }
  return has_hot_key;
}

void ReportSlowClient(Examination& examination, uint32_t node) {
  if (!examination.IsSettled(node)) return;
  const double wait = Read(examination, {node, 0}).backpressured;
  if (wait < kMuch) return;
  examination.Report(
      "slow-client", node,
      fmt::format("the query waits {} of the time for its client to fetch the results", PercentText(wait)),
      "a query runs only as fast as its results are read; to run at full speed, INSERT them into a table");
}

}  // namespace

void ExamineLoad(Examination& examination) {
  for (int stage = 0; stage < examination.evidence.graph.stages_size(); ++stage) {
    const std::optional<SubtaskOfNode> bottleneck = FindBottleneck(examination, stage);
    bool has_hot_key = false;
    for (uint32_t node = 0; node < examination.job.nodes.size(); ++node) {
      if (static_cast<int>(examination.job.nodes[node].stage) != stage) continue;
      has_hot_key |= ReportHotKeys(examination, node, bottleneck);
      if (examination.Node(node).spec().Is<pb::CollectSpec>()) ReportSlowClient(examination, node);
    }
    // A hot key explains its own operator's load, but not that of a slow sink behind it.
    if (bottleneck && (!has_hot_key || examination.job.nodes[bottleneck->node].is_sink))
      ReportBottleneck(examination, *bottleneck);
  }
}

}  // namespace millrace
