#include <fmt/format.h>

#include "core/version.h"
#include "jobmanager/rest/job_json.h"
#include "jobmanager/rest/wire.h"

namespace millrace {
namespace {

Json Details(const Error& error) {
  return {{"fault", error.fault()}, {"message", error.details().message}, {"hint", error.details().hint}};
}

Error ErrorOf(const Json& details) { return {details.at("fault"), details.at("message"), details.at("hint")}; }

Json Summary(const JobInfo& job) {
  return {{"jid", job.id},
          {"name", job.name},
          {"state", NameOf(job.status)},
          {"start-time", job.submitted.millis()},
          {"end-time", HasEnded(job.status) ? job.ended.millis() : -1},
          {"duration", ((HasEnded(job.status) ? job.ended : WallTime::Now()) - job.submitted).count()},
          {"last-modification", std::max(job.status_since, job.ended).millis()}};
}

JobInfo SummaryOf(const Json& json) {
  return {json.at("jid"), json.at("name"), JobStatusNamed(json.at("state").get<std::string>()),
          WallTime(json.at("start-time").get<int64_t>()), WallTime(json.at("end-time").get<int64_t>())};
}

Json RetainedCheckpointToJson(const JobInfo& job) {
  if (!job.retained_checkpoint) return nullptr;
  const auto& [directory, expires] = *job.retained_checkpoint;
  return {{"location", directory}, {"expires", expires ? Json(expires->millis()) : Json()}};
}

Json DiagnosesToJson(const JobInfo& job) {
  Json list = Json::array();
  for (const auto& [kind, node, message, hint] : job.diagnoses)
    list.push_back({{"kind", kind}, {"vertex", node}, {"message", message}, {"hint", hint}});
  return list;
}

}  // namespace

std::string ErrorToJson(const Error& error) {
  return Dump({{"errors", Json::array({Describe(error)})}, {"millrace", Details(error)}});
}

Error ErrorFromJson(int status, std::string_view body) {
  const Json json = Json::parse(body, nullptr, false);
  if (json.contains("millrace")) return ErrorOf(json["millrace"]);
  return {Fault::kEnvironment, fmt::format("the server answered with status {}: {}", status, Sample(body, 200)),
          "--jobmanager takes the job manager's REST address, such as http://127.0.0.1:8081"};
}

std::string JobToJson(const JobInfo& job) {
  Json json = Summary(job);
  json["vertices"] = Json::array();
  for (const NodeInfo& node : job.nodes) json["vertices"].push_back(VertexToJson(job, node));
  json["plan"] = PlanToJson(job);
  json["now"] = WallTime::Now().millis();
  Json failures = Json::array();
  for (const JobInfo::Failure& failure : job.failures) {
    failures.push_back({{"timestamp", failure.time.millis()}, {"error", Details(failure.error)}});
  }
  Json savepoints = Json::array();
  for (const auto& [request_id, path, error] : job.savepoints) {
    savepoints.push_back({{"request-id", request_id}, {"location", path}, {"error", error ? Details(*error) : Json()}});
  }
  json["millrace"] = {{"savepoints", savepoints},
                      {"attempt", job.attempt},
                      {"sql", job.sql},
                      {"waiting-for", job.waiting_for},
                      {"failures", failures},
                      {"checkpoint-directory", job.checkpoint_directory},
                      {"retained-checkpoint", RetainedCheckpointToJson(job)},
                      {"restarts", job.restarts},
                      {"diagnoses", DiagnosesToJson(job)},
                      {"checkpoints", CheckpointsToJson(job)}};
  return Dump(json);
}

JobInfo JobFromJson(std::string_view body) {
  const Json json = Json::parse(body);
  JobInfo job = SummaryOf(json);
  for (const Json& vertex : json.at("vertices")) job.nodes.push_back(VertexFromJson(vertex));
  for (size_t node = 0; node < job.nodes.size(); ++node) {
    for (const Json& input : json.at("plan").at("nodes").at(node).at("inputs")) {
      const auto from =
          std::ranges::find(job.nodes, input.at("id").get<std::string>(), &NodeInfo::id) - job.nodes.begin();
      job.nodes[node].inputs.push_back({static_cast<uint32_t>(from), input.at("ship_strategy")});
    }
  }
  const Json& more = json.at("millrace");
  job.attempt = more.at("attempt");
  job.sql = more.value("sql", "");
  job.waiting_for = more.at("waiting-for");
  job.checkpoint_directory = more.at("checkpoint-directory");
  if (const Json retained = more.value("retained-checkpoint", Json()); !retained.is_null()) {
    job.retained_checkpoint = RetainedCheckpoint{retained.at("location")};
    if (!retained.at("expires").is_null())
      job.retained_checkpoint->expires = WallTime(retained.at("expires").get<int64_t>());
  }
  for (const Json& failure : more.at("failures"))
    job.failures.push_back({WallTime(failure.at("timestamp").get<int64_t>()), ErrorOf(failure.at("error"))});
  for (const Json& savepoint : more.at("savepoints")) {
    job.savepoints.push_back({savepoint.at("request-id"), savepoint.at("location")});
    if (!savepoint.at("error").is_null()) job.savepoints.back().error = ErrorOf(savepoint.at("error"));
  }
  for (const Json& each : more.at("diagnoses"))
    job.diagnoses.push_back({each.at("kind"), each.at("vertex"), each.at("message"), each.at("hint")});
  job.restarts = more.at("restarts");
  ReadCheckpoints(more.at("checkpoints"), job);
  return job;
}

std::string JobOverviewToJson(const std::vector<JobInfo>& jobs) {
  Json list = Json::array();
  for (const JobInfo& job : jobs) {
    list.push_back(Summary(job));
    const bool has_rates = !HasEnded(job.status) && !job.trend.empty();
    list.back()["millrace"] = {{"restarts", job.restarts},
                               {"is-query", job.is_query},
                               {"has-name", job.named_plan.has_value()},
                               {"diagnoses", DiagnosesToJson(job)},
                               {"latest", has_rates ? TrendPointToJson(job.trend.back()) : Json()}};
  }
  return Dump({{"jobs", list}});
}

std::vector<JobInfo> JobOverviewFromJson(std::string_view body) {
  const Json json = Json::parse(body);
  std::vector<JobInfo> jobs;
  for (const Json& job : json.at("jobs")) {
    jobs.push_back(SummaryOf(job));
    jobs.back().is_query = job.at("millrace").value("is-query", false);
    if (job.at("millrace").value("has-name", false))
      jobs.back().named_plan = 0;  // The digest stays with the job manager.
  }
  return jobs;
}

std::string JobIdsToJson(const std::vector<JobInfo>& jobs) {
  Json list = Json::array();
  for (const JobInfo& job : jobs) list.push_back({{"id", job.id}, {"status", NameOf(job.status)}});
  return Dump({{"jobs", list}});
}

std::string SavepointToJson(const JobInfo::SavepointInfo& savepoint) {
  Json operation;
  if (!savepoint.path.empty()) operation["location"] = savepoint.path;
  if (savepoint.error) operation["failure-cause"] = {{"class", "Error"}, {"stack-trace", Describe(*savepoint.error)}};
  return Dump({{"status", {{"id", operation.is_null() ? "IN_PROGRESS" : "COMPLETED"}}}, {"operation", operation}});
}

std::string ExceptionsToJson(const JobInfo& job) {
  Json entries = Json::array();
  for (auto failure = job.failures.rbegin(); failure != job.failures.rend(); ++failure) {
    entries.push_back(
        {{"exceptionName", "Error"}, {"stacktrace", Describe(failure->error)}, {"timestamp", failure->time.millis()}});
  }
  return Dump({{"exceptionHistory", {{"entries", entries}, {"truncated", false}}}});
}

std::string WorkersToJson(const std::vector<WorkerInfo>& workers) {
  Json list = Json::array();
  for (const WorkerInfo& worker : workers) {
    list.push_back(
        {{"id", worker.id},
         {"path", worker.exchange_address},
         {"slotsNumber", worker.slots},
         {"freeSlots", worker.free_slots},
         {"timeSinceLastHeartbeat", (WallTime::Now() - worker.silent_for).millis()},  // An instant, as in Flink.
         {"millrace",
          {{"resident-bytes", worker.usage.resident_bytes},
           {"budget-bytes", worker.budget_bytes},
           {"cpu-millis", worker.usage.cpu_time.count()},
           {"threads", worker.usage.threads}}}});
  }
  return Dump({{"taskmanagers", list}});
}

std::string ClusterOverviewToJson(const std::vector<WorkerInfo>& workers, const std::vector<JobInfo>& jobs) {
  uint64_t slots = 0;
  uint64_t free_slots = 0;
  for (const WorkerInfo& worker : workers) {
    slots += worker.slots;
    free_slots += worker.free_slots;
  }
  std::map<JobStatus, int> counts;
  for (const JobInfo& job : jobs) ++counts[HasEnded(job.status) ? job.status : JobStatus::kRunning];
  return Dump({{"taskmanagers", workers.size()},
               {"slots-total", slots},
               {"slots-available", free_slots},
               {"jobs-running", counts[JobStatus::kRunning]},
               {"jobs-finished", counts[JobStatus::kFinished]},
               {"jobs-cancelled", counts[JobStatus::kCanceled]},
               {"jobs-failed", counts[JobStatus::kFailed]},
               {"flink-version", kFlinkVersion},
               {"millrace", {{"version", kVersion}}}});
}

}  // namespace millrace
