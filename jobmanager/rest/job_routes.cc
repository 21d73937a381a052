#include <fmt/format.h>

#include "jobmanager/rest/job_json.h"
#include "jobmanager/rest/wire.h"

// Flink's routes for watching a cluster and its jobs.
namespace millrace {
namespace {

HttpResponse Cancel(JobManager& manager, const RestCall& call) {
  if (const auto mode = call.query.find("mode"); mode != call.query.end() && mode->second != "cancel") {
    throw RestRefusal{400, {Fault::kQuery, "the only mode is 'cancel'"}};
  }
  const JobInfo job = JobOf(manager, call);
  if (HasEnded(job.status) && job.status != JobStatus::kCanceled) {
    throw RestRefusal{409,
                      {Fault::kQuery, fmt::format("job {} has ended already: it is {}", job.id, NameOf(job.status))}};
  }
  manager.Cancel(job.id);
  return {202, "{}"};
}

HttpResponse Dismiss(JobManager& manager, const RestCall& call) {
  const std::string job_id = JobOf(manager, call).id;
  try {
    manager.Dismiss(job_id);
  } catch (const Error& error) {
    throw RestRefusal{409, error};
  }
  return {200, "{}"};
}

// Flink spells the members of its two routes differently.
HttpResponse StartSavepoint(JobManager& manager, const RestCall& call, bool is_stop) {
  const std::string job_id = JobOf(manager, call).id;
  OptionMap body = FlatObjectFromJson(call.body).strings;
  const SavepointRequest request{.directory = body[is_stop ? "targetDirectory" : "target-directory"],
                                 .stops = is_stop || body["cancel-job"] == "true",
                                 .drains = is_stop && body["drain"] == "true"};
  try {
    return {202, ToJson({{{"request-id", manager.StartSavepoint(job_id, request)}}})};
  } catch (const Error& error) {
    throw RestRefusal{409, error};
  }
}

std::string SavepointStatus(JobManager& manager, const RestCall& call) {
  for (const JobInfo::SavepointInfo& savepoint : JobOf(manager, call).savepoints) {
    if (savepoint.request_id == call.values[1]) return SavepointToJson(savepoint);
  }
  throw RestRefusal{404, {Fault::kQuery, fmt::format("there is no savepoint request '{}'", Sample(call.values[1]))}};
}

uint32_t ParallelismIn(std::string_view text) try {
  return ParseIntOption("parallelism", text, 1, INT32_MAX);
} catch (const Error& error) {
  throw RestRefusal{400, error};
}

// The request's id is the parallelism, so the next leader can answer for it too.
HttpResponse StartRescaling(JobManager& manager, const RestCall& call) {
  const std::string job_id = JobOf(manager, call).id;
  const auto parallelism = call.query.find("parallelism");
  const uint32_t wanted = ParallelismIn(parallelism != call.query.end() ? parallelism->second : "");
  try {
    manager.Rescale(job_id, wanted);
  } catch (const Error& error) {
    throw RestRefusal{409, error};
  }
  return {202, ToJson({{{"request-id", std::to_string(wanted)}}})};
}

HttpResponse RescalingStatus(JobManager& manager, const RestCall& call) {
  const std::string job_id = JobOf(manager, call).id;
  const uint32_t wanted = ParallelismIn(call.values[1]);
  try {
    FlatObject answer;
    answer.maps["status"]["id"] = manager.IsRescaled(job_id, wanted) ? "COMPLETED" : "IN_PROGRESS";
    return {200, ToJson(answer)};
  } catch (const Error& error) {
    throw RestRefusal{409, error};
  }
}

}  // namespace

JobInfo JobOf(JobManager& manager, const RestCall& call) {
  if (auto job = manager.FindJob(call.values[0])) return *std::move(job);
  throw RestRefusal{404,
                    {Fault::kQuery, fmt::format("there is no job '{}'", Sample(call.values[0])),
                     "`millrace jobs list` shows the ids"}};
}

void AddJobRoutes(Router& router, JobManager& manager) {
  const auto get = [&](std::string_view pattern, std::function<std::string(const RestCall&)> body) {
    router.Add("GET", pattern,
               [body = std::move(body)](const RestCall& call) { return HttpResponse{200, body(call)}; });
  };
  get("/overview", [&](const RestCall&) { return ClusterOverviewToJson(manager.ListWorkers(), manager.ListJobs()); });
  get("/taskmanagers", [&](const RestCall&) { return WorkersToJson(manager.ListWorkers()); });
  get("/jobs", [&](const RestCall&) { return JobIdsToJson(manager.ListJobs()); });
  get("/jobs/overview", [&](const RestCall&) { return JobOverviewToJson(manager.ListJobs()); });
  get("/jobs/*", [&](const RestCall& call) { return JobToJson(JobOf(manager, call)); });
  get("/jobs/*/exceptions", [&](const RestCall& call) { return ExceptionsToJson(JobOf(manager, call)); });
  get("/jobs/*/savepoints/*", [&](const RestCall& call) { return SavepointStatus(manager, call); });
  router.Add("POST", "/jobs/*/savepoints", [&](const RestCall& call) { return StartSavepoint(manager, call, false); });
  router.Add("POST", "/jobs/*/stop", [&](const RestCall& call) { return StartSavepoint(manager, call, true); });
  router.Add("PATCH", "/jobs/*/rescaling", [&](const RestCall& call) { return StartRescaling(manager, call); });
  router.Add("GET", "/jobs/*/rescaling/*", [&](const RestCall& call) { return RescalingStatus(manager, call); });
  router.Add("PATCH", "/jobs/*", [&](const RestCall& call) { return Cancel(manager, call); });
  router.Add("DELETE", "/jobs/*", [&](const RestCall& call) { return Dismiss(manager, call); });
  AddMonitorRoutes(router, manager);
}

}  // namespace millrace
