#include "jobmanager/monitor/diagnosis.h"

#include <algorithm>

namespace millrace {

std::vector<Diagnosis> Diagnose(const JobInfo& job, const Evidence& evidence, WallTime now) {
  Examination examination{job, evidence, now};
  if (!HasEnded(job.status)) ExamineLifecycle(examination);
  if (job.status == JobStatus::kRunning) {
    ExamineSources(examination);
    ExamineWatermarks(examination);
  }
  ExamineDroppedRows(examination);
  if (job.status == JobStatus::kRunning) {
    ExamineEmptyResults(examination);
    ExamineLoad(examination);
  }
  return std::move(examination.found);
}

std::string Examination::NameOf(uint32_t node) const { return Sample(Node(node).label(), 70); }

bool Examination::IsSettled(uint32_t node) const {
  const auto is_young = [&](const pb::NodeMetrics& report) { return Millis(report.running_millis()) < evidence.delay; };
  return now - job.status_since >= evidence.delay && Sum(node, is_young) == 0 &&
         Sum(node, &pb::NodeMetrics::has_ended) < evidence.nodes[node].size();
}

std::set<uint32_t> Examination::Upstream(uint32_t node) const {
  std::set<uint32_t> upstream;
  // Each node comes after its inputs.
  for (uint32_t each = node + 1; each-- > 0;) {
    if (each != node && !upstream.contains(each)) continue;
    for (const pb::Input& input : Node(each).inputs()) upstream.insert(input.node());
  }
  return upstream;
}

uint64_t Examination::Sum(uint32_t node, const std::function<uint64_t(const pb::NodeMetrics&)>& count,
                          Millis ago) const {
  uint64_t sum = 0;
  for (const History& history : evidence.nodes[node]) sum += count(ago > 0ms ? history.Before(ago) : history.latest());
  return sum;
}

TaskTime Examination::TaskLoad(uint32_t stage, uint32_t subtask) const {
  TaskTime load;
  for (uint32_t node = 0; node < job.nodes.size(); ++node) {
    if (job.nodes[node].stage != stage) continue;
    const SubtaskInfo read = evidence.nodes[node][subtask].Read(evidence.delay);
    load.busy += read.busy;
    load.backpressured += read.backpressured;
  }
  return load;
}

void Examination::Report(std::string kind, std::optional<uint32_t> node, std::string message, std::string hint) {
  if (std::ranges::any_of(found, [&](const Diagnosis& each) { return each.message == message; })) return;
  found.push_back({std::move(kind), node ? Node(*node).id() : "", std::move(message), std::move(hint)});
}

}  // namespace millrace
