#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/version.h"
#include "jobmanager/monitor/metrics.h"

namespace millrace {
namespace {

constexpr size_t kLongestName = 80;

// Gathers samples by metric, as the format wants them.
class Exposition {
 public:
  // A name that ends in _total is a counter. Flink declares its counters as gauges, and they stay so.
  void Add(const std::string& name, std::string_view help, std::string_view labels, std::optional<double> value) {
    if (!value) return;
    std::string& text = metrics_[name];
    if (text.empty())
      text =
          fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, name.ends_with("_total") ? "counter" : "gauge");
    text += labels.empty() ? fmt::format("{} {}\n", name, *value) : fmt::format("{}{{{}}} {}\n", name, labels, *value);
  }

  template <typename Subject>
  void Add(std::string_view prefix, std::span<const Metric<Subject>> metrics, std::string_view labels,
           const Subject& subject) {
    for (const Metric<Subject>& metric : metrics)
      Add(fmt::format("{}{}", prefix, metric.name), metric.help, labels, metric.read(subject));
  }

  std::string Text() const {
    std::string all;
    for (const auto& [name, text] : metrics_) all += text;
    return all;
  }

 private:
  std::map<std::string, std::string> metrics_;
};

// Flink's reporter makes label values plain in this way, and alerts that were written for it expect that.
std::string Plain(std::string_view text, std::string_view also_allowed = ":") {
  std::string plain;
  for (const char c : text) {
    const bool continues_character = (c & 0xC0) == 0x80;
    if (!continues_character)
      plain += absl::ascii_isalnum(c) || also_allowed.find(c) != std::string_view::npos ? c : '_';
  }
  return plain;
}

// A task manager's id is its host, its port and a random part.
std::string WorkerLabels(std::string_view id) {
  return fmt::format(R"(host="{}",tm_id="{}")", Plain(id.substr(0, id.rfind(':'))), Plain(id));
}

void AddProcess(Exposition& out, const std::string& prefix, std::string_view labels, const ProcessUsage& usage) {
  out.Add(prefix + "resident_memory_bytes", "Memory that the process holds.", labels, usage.resident_bytes);
  out.Add(prefix + "cpu_seconds_total", "Processor time that it has used.", labels,
          static_cast<double>(usage.cpu_time.count()) / 1000);
  out.Add(prefix + "threads", "Its threads.", labels, usage.threads);
}

void AddCluster(Exposition& out, const std::vector<WorkerInfo>& workers, const std::vector<JobInfo>& jobs) {
  uint64_t slots = 0;
  uint64_t free_slots = 0;
  for (const WorkerInfo& worker : workers) {
    slots += worker.slots;
    free_slots += worker.free_slots;
    if (worker.usage.threads == 0) continue;  // The worker has sent no heartbeat yet.
    AddProcess(out, "millrace_taskmanager_", WorkerLabels(worker.id), worker.usage);
    out.Add("millrace_taskmanager_memory_budget_bytes", "Memory that it keeps within.", WorkerLabels(worker.id),
            worker.budget_bytes);
  }
  AddProcess(out, "millrace_jobmanager_", "", ReadProcessUsage());
  out.Add("millrace_build_info", "The release, as a label.", fmt::format(R"(version="{}")", kVersion), 1);
  out.Add("flink_jobmanager_numRegisteredTaskManagers", "Task managers in the cluster.", "", workers.size());
  out.Add("flink_jobmanager_taskSlotsTotal", "Their slots.", "", slots);
  out.Add("flink_jobmanager_taskSlotsAvailable", "Their free slots.", "", free_slots);
  out.Add("flink_jobmanager_numRunningJobs", "Jobs that have not ended.", "",
          std::ranges::count_if(jobs, [](const JobInfo& job) { return !HasEnded(job.status); }));
}

void AddOperator(Exposition& out, const std::string& task_labels, const OperatorReadings& readings) {
  const auto& [node, subtask] = readings;
  const std::string labels = fmt::format(R"({},operator_id="{}",operator_name="{}")", task_labels, Plain(node.id),
                                         Plain(node.label.substr(0, kLongestName)));
  out.Add("flink_taskmanager_job_task_operator_", OperatorMetrics(), labels, readings);
  out.Add("millrace_operator_busy_ratio", "The share of its task's time that the operator takes.", labels,
          subtask.busy);
  out.Add("millrace_operator_state_memory_bytes", "State in the operator's caches.", labels,
          subtask.cached_state_bytes);
  out.Add("millrace_operator_state_disk_bytes", "State in its files on the local disk.", labels,
          subtask.disk_state_bytes);
  out.Add("millrace_source_retained_log_bytes", "Log that the source's replication slot keeps in its database.", labels,
          subtask.retained_log_bytes);
  for (const SubtaskInfo::OfFunction& metric : subtask.of_functions) {
    out.Add("flink_taskmanager_job_task_operator_" + Plain(metric.name), "A user-defined function's own.",
            fmt::format(R"({},function="{}")", labels, Plain(metric.function)), metric.value);
  }
  for (const PartitionInfo& partition : subtask.partitions) {
    const std::string place =
        fmt::format(R"({},topic="{}",partition="{}")", labels, Plain(partition.topic, ".-"), partition.index);
    // Flink's is the offset of the last message that was read.
    out.Add("flink_taskmanager_job_task_operator_KafkaSourceReader_topic_partition_currentOffset",
            "The offset up to which the partition has been read.", place,
            partition.offset ? std::optional(*partition.offset - 1) : std::nullopt);
    out.Add("millrace_partition_pending_records", "Messages of the partition that are yet to be read.", place,
            partition.pending_records);
    if (partition.watermark && partition.watermark != kFinalWatermark) {
      out.Add("millrace_partition_watermark_seconds", "The partition's watermark, since 1970.", place,
              static_cast<double>(partition.watermark->millis()) / 1000);
    }
  }
}

void AddStage(Exposition& out, const std::string& job_labels, const JobInfo& job,
              const std::vector<const NodeInfo*>& nodes) {
  std::string name;
  for (const NodeInfo* node : nodes) name += (name.empty() ? "" : " -> ") + node->label.substr(0, kLongestName);
  for (uint32_t subtask = 0; subtask < nodes[0]->subtasks.size(); ++subtask) {
    const SubtaskInfo task = TaskReadings(job, nodes[0]->stage, subtask);
    const std::string labels = fmt::format(R"({},{},task_id="{}",task_name="{}",subtask_index="{}")", job_labels,
                                           WorkerLabels(task.worker), Plain(nodes[0]->id), Plain(name), subtask);
    out.Add("flink_taskmanager_job_task_", TaskMetrics(), labels, task);
    for (const NodeInfo* node : nodes) AddOperator(out, labels, {*node, node->subtasks[subtask]});
  }
}

void AddJob(Exposition& out, const JobInfo& job) {
  const std::string labels = fmt::format(R"(job_id="{}",job_name="{}")", Plain(job.id), Plain(job.name));
  const bool has_failed = job.status == JobStatus::kFailed;
  if (!job.is_query && (has_failed || !HasEnded(job.status))) {
    out.Add("millrace_failed_jobs", "1 for an INSERT that has failed and has not been dismissed.", labels,
            has_failed ? 1 : 0);
  }
  if (HasEnded(job.status)) return;
  out.Add("flink_jobmanager_job_", JobMetrics(), labels, job);
  std::set<std::string_view> kinds;
  for (const Diagnosis& diagnosis : job.diagnoses) kinds.insert(diagnosis.kind);
  for (const std::string_view kind : kinds)
    out.Add("millrace_job_diagnosis", "1 while the job has a diagnosis of this kind.",
            fmt::format(R"({},kind="{}")", labels, kind), 1);
  if (job.status != JobStatus::kRunning) return;
  std::map<uint32_t, std::vector<const NodeInfo*>> stages;
  for (const NodeInfo& node : job.nodes) stages[node.stage].push_back(&node);
  for (const auto& [stage, nodes] : stages) AddStage(out, labels, job, nodes);
}

}  // namespace

std::string PrometheusText(const std::vector<WorkerInfo>& workers, const std::vector<JobInfo>& jobs) {
  Exposition out;
  AddCluster(out, workers, jobs);
  for (const JobInfo& job : jobs) AddJob(out, job);
  return out.Text();
}

}  // namespace millrace
