#pragma once

#include "jobmanager/job/job_status.h"
#include "jobmanager/rest/json.h"
#include "jobmanager/rest/router.h"

// The parts of a job that several routes give.
namespace millrace {

// nlohmann::json finds these by their names.
inline void to_json(Json& json, Watermark watermark) { json = watermark.millis(); }
inline void to_json(Json& json, CheckpointId id) { json = id.number(); }
inline void from_json(const Json& json, Watermark& watermark) { watermark = Watermark(json.get<int64_t>()); }
inline void from_json(const Json& json, CheckpointId& id) { id = CheckpointId(json.get<uint64_t>()); }

// The job that the call's first path value names. Throws RestRefusal if there is none.
JobInfo JobOf(JobManager& manager, const RestCall& call);

// Part of AddJobRoutes.
void AddMonitorRoutes(Router& router, JobManager& manager);

// Each operator is a vertex.
Json VertexToJson(const JobInfo& job, const NodeInfo& node);
NodeInfo VertexFromJson(const Json& vertex);
Json PlanToJson(const JobInfo& job);

Json CheckpointToJson(const JobInfo& job, const CheckpointAttempt& checkpoint);
Json CheckpointsToJson(const JobInfo& job);
void ReadCheckpoints(const Json& checkpoints, JobInfo& job);

Json TrendPointToJson(const TrendPoint& point);

template <typename Value>
Json OrNull(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

}  // namespace millrace
