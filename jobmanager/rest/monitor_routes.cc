// The routes that monitoring tools read: Prometheus's, and Flink's for the details of a job.

#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "core/version.h"
#include "jobmanager/monitor/metrics.h"
#include "jobmanager/rest/job_json.h"
#include "jobmanager/rest/wire.h"

namespace millrace {
namespace {

const NodeInfo& VertexOf(const JobInfo& job, const RestCall& call) {
  const auto node = std::ranges::find(job.nodes, call.values[1], &NodeInfo::id);
  if (node != job.nodes.end()) return *node;
  throw RestRefusal{404, {Fault::kQuery, fmt::format("the job has no vertex '{}'", Sample(call.values[1]))}};
}

// The values of each metric, one for each subtask that has it.
using Samples = std::map<std::string, std::vector<double>, std::less<>>;

template <typename Subject>
void Collect(std::span<const Metric<Subject>> metrics, const Subject& subject, Samples& samples) {
  for (const Metric<Subject>& metric : metrics) {
    if (const auto value = metric.read(subject)) samples[std::string(metric.name)].push_back(*value);
  }
}

// Lists the names, or describes the metrics that ?get= names.
Json Select(const Samples& samples, const RestCall& call,
            const std::function<Json(const std::vector<double>&)>& describe) {
  Json list = Json::array();
  const auto get = call.query.find("get");
  if (get == call.query.end()) {
    for (const auto& [name, values] : samples) list.push_back({{"id", name}});
    return list;
  }
  const std::vector<std::string> names = absl::StrSplit(get->second, ',');
  for (const std::string& name : std::set(names.begin(), names.end())) {
    if (!samples.contains(name)) continue;
    list.push_back(describe(samples.at(name)));
    list.back()["id"] = name;
  }
  return list;
}

Json MetricsOfJob(const JobInfo& job, const RestCall& call) {
  Samples samples;
  Collect(JobMetrics(), job, samples);
  return Select(samples, call,
                [](const std::vector<double>& values) { return Json{{"value", fmt::format("{}", values[0])}}; });
}

// A vertex has its operator's metrics, and those of its task for which the operator has none.
Json MetricsOfVertex(const JobInfo& job, const RestCall& call) {
  const NodeInfo& node = VertexOf(job, call);
  Samples samples;
  Samples of_tasks;
  for (uint32_t subtask = 0; subtask < node.subtasks.size(); ++subtask) {
    Collect(OperatorMetrics(), OperatorReadings{node, node.subtasks[subtask]}, samples);
    Collect(TaskMetrics(), TaskReadings(job, node.stage, subtask), of_tasks);
  }
  samples.merge(of_tasks);
  return Select(samples, call, [](const std::vector<double>& values) {
    const double sum = std::accumulate(values.begin(), values.end(), 0.0);
    return Json{{"min", std::ranges::min(values)},
                {"max", std::ranges::max(values)},
                {"sum", sum},
                {"avg", sum / static_cast<double>(values.size())}};
  });
}

Json Watermarks(const JobInfo& job, const RestCall& call) {
  const NodeInfo& node = VertexOf(job, call);
  Json list = Json::array();
  for (size_t subtask = 0; subtask < node.subtasks.size() && !node.inputs.empty(); ++subtask) {
    list.push_back({{"id", fmt::format("{}.currentInputWatermark", subtask)},
                    {"value", std::to_string(node.subtasks[subtask].input_watermark.value_or(kNoWatermark).millis())}});
  }
  return list;
}

const char* BackpressureLevel(double share) { return share <= 0.1 ? "ok" : share <= 0.5 ? "low" : "high"; }

Json Backpressure(const JobInfo& job, const RestCall& call) {
  const NodeInfo& node = VertexOf(job, call);
  Json subtasks = Json::array();
  double worst = 0;
  for (uint32_t subtask = 0; subtask < node.subtasks.size(); ++subtask) {
    const SubtaskInfo task = TaskReadings(job, node.stage, subtask);
    worst = std::max(worst, task.backpressured);
    subtasks.push_back({{"subtask", subtask},
                        {"backpressureLevel", BackpressureLevel(task.backpressured)},
                        {"ratio", task.backpressured},
                        {"busyRatio", task.busy},
                        {"idleRatio", std::max(0.0, 1 - task.busy - task.backpressured)}});
  }
  return {{"status", "ok"},
          {"backpressureLevel", BackpressureLevel(worst)},
          {"end-timestamp", WallTime::Now().millis()},
          {"subtasks", subtasks}};
}

Json CheckpointDetails(const JobInfo& job, const RestCall& call) {
  // A number comes again after a restart, so the newest is meant.
  for (auto each = job.checkpoint_history.rbegin(); each != job.checkpoint_history.rend(); ++each) {
    if (std::to_string(each->id.number()) == call.values[1]) return CheckpointToJson(job, *each);
  }
  throw RestRefusal{
      404, {Fault::kQuery, fmt::format("checkpoint '{}' is not among the job's latest", Sample(call.values[1]))}};
}

Json ExecutionResult(const JobInfo& job, const RestCall&) {
  if (!HasEnded(job.status)) return {{"status", {{"id", "IN_PROGRESS"}}}};
  Json result{{"id", job.id},
              {"application-status", job.status == JobStatus::kFinished ? "SUCCEEDED" : NameOf(job.status)},
              {"net-runtime", (job.ended - job.submitted).count()},
              {"accumulator-results", Json::object()}};
  if (job.status == JobStatus::kFailed)
    result["failure-cause"] = {{"class", "Error"}, {"stack-trace", Describe(job.failures.back().error)}};
  return {{"status", {{"id", "COMPLETED"}}}, {"job-execution-result", result}};
}

Json Trend(const JobInfo& job, const RestCall&) {
  Json points = Json::array();
  for (const TrendPoint& point : job.trend) points.push_back(TrendPointToJson(point));
  return {{"points", points}};
}

}  // namespace

void AddMonitorRoutes(Router& router, JobManager& manager) {
  router.Add("GET", "/metrics", [&](const RestCall&) {
    return HttpResponse{200, PrometheusText(manager.ListWorkers(), manager.ListJobs()),
                        "text/plain; version=0.0.4; charset=utf-8"};
  });
  router.Add("GET", "/config", [](const RestCall&) {
    const Json features{{"web-submit", false}, {"web-cancel", true}, {"web-rescale", true}, {"web-history", false}};
    return HttpResponse{200, Dump({{"refresh-interval", 1000},
                                   {"flink-version", kFlinkVersion},
                                   {"flink-revision", fmt::format("Millrace {}", kVersion)},
                                   {"features", features}})};
  });
  const auto of_job = [&](std::string_view rest, Json (*describe)(const JobInfo&, const RestCall&)) {
    router.Add("GET", fmt::format("/jobs/*/{}", rest), [&manager, describe](const RestCall& call) {
      return HttpResponse{200, Dump(describe(JobOf(manager, call), call))};
    });
  };
  of_job("status", [](const JobInfo& job, const RestCall&) { return Json{{"status", NameOf(job.status)}}; });
  of_job("plan", [](const JobInfo& job, const RestCall&) { return Json{{"plan", PlanToJson(job)}}; });
  of_job("checkpoints", [](const JobInfo& job, const RestCall&) { return CheckpointsToJson(job); });
  of_job("checkpoints/details/*", CheckpointDetails);
  of_job("execution-result", ExecutionResult);
  of_job("metrics", MetricsOfJob);
  of_job("trend", Trend);
  of_job("vertices/*/subtasks/metrics", MetricsOfVertex);
  of_job("vertices/*/watermarks", Watermarks);
  of_job("vertices/*/backpressure", Backpressure);
}

}  // namespace millrace
