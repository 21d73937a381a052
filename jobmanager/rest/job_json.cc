#include "jobmanager/rest/job_json.h"

#include <array>

#include "jobmanager/monitor/metrics.h"

namespace millrace {
namespace {

using Status = CheckpointAttempt::Status;

constexpr std::array kCheckpointStatuses{"IN_PROGRESS", "COMPLETED", "FAILED"};

// Calls `visit` with each name and member of the readings, so that writing and reading share one list.
void ForEachReading(auto& readings, const auto& visit) {
  visit("read-records", readings.rows_in);
  visit("write-records", readings.rows_out);
  visit("read-records-per-second", readings.rows_in_per_second);
  visit("write-records-per-second", readings.rows_out_per_second);
  visit("bad-records", readings.bad_records);
  visit("late-records", readings.late_rows);
  visit("pending-records", readings.pending_records);
  visit("cached-state-bytes", readings.cached_state_bytes);
  visit("disk-state-bytes", readings.disk_state_bytes);
  visit("busy", readings.busy);
  visit("backpressured", readings.backpressured);
  visit("input-watermark", readings.input_watermark);
  visit("output-watermark", readings.output_watermark);
}

template <typename Value>
void Read(const Json& json, Value& value) {
  json.get_to(value);
}

template <typename Value>
void Read(const Json& json, std::optional<Value>& value) {
  if (!json.is_null()) value = json.get<Value>();
}

Json ReadingsToJson(const SubtaskInfo& readings) {
  Json json;
  ForEachReading(readings, [&](const char* name, const auto& value) { json[name] = OrNull(std::optional(value)); });
  return json;
}

Json SubtaskToJson(const SubtaskInfo& subtask) {
  Json json = ReadingsToJson(subtask);
  json["taskmanager-id"] = subtask.worker;
  json["partitions"] = Json::array();
  for (const PartitionInfo& partition : subtask.partitions) {
    json["partitions"].push_back({{"topic", partition.topic},
                                  {"partition", partition.index},
                                  {"offset", OrNull(partition.offset)},
                                  {"pending-records", OrNull(partition.pending_records)},
                                  {"watermark", OrNull(partition.watermark)},
                                  {"idle", partition.is_idle}});
  }
  return json;
}

Json LatestWith(const JobInfo& job, Status status) {
  for (auto each = job.checkpoint_history.rbegin(); each != job.checkpoint_history.rend(); ++each) {
    if (each->status == status) return CheckpointToJson(job, *each);
  }
  return nullptr;
}

Json LatestCompleted(const JobInfo& job) {
  const auto& last = job.last_checkpoint;
  if (!last) return nullptr;
  return CheckpointToJson(job, {last->id, Status::kCompleted, last->completed - last->duration, last->duration,
                                last->bytes, last->uploaded_bytes});
}

Json LatestSavepoint(const JobInfo& job) {
  for (auto each = job.savepoints.rbegin(); each != job.savepoints.rend(); ++each) {
    if (!each->path.empty()) return {{"status", "COMPLETED"}, {"is_savepoint", true}, {"external_path", each->path}};
  }
  return nullptr;
}

}  // namespace

Json VertexToJson(const JobInfo& job, const NodeInfo& node) {
  Json subtasks = Json::array();
  for (const SubtaskInfo& subtask : node.subtasks) subtasks.push_back(SubtaskToJson(subtask));
  return {{"id", node.id},
          {"name", node.label},
          {"parallelism", node.subtasks.size()},
          {"status", NameOf(job.status)},
          {"metrics", ReadingsToJson(node.AllAttempts())},
          {"millrace", {{"stage", node.stage}, {"is-sink", node.is_sink}, {"subtasks", subtasks}}}};
}

NodeInfo VertexFromJson(const Json& vertex) {
  const Json& more = vertex.at("millrace");
  NodeInfo node{
      .id = vertex.at("id"), .label = vertex.at("name"), .stage = more.at("stage"), .is_sink = more.at("is-sink")};
  for (const Json& json : more.at("subtasks")) {
    SubtaskInfo& subtask = node.subtasks.emplace_back();
    subtask.worker = json.at("taskmanager-id");
    ForEachReading(subtask, [&](const char* name, auto& value) { Read(json.at(name), value); });
  }
  SubtaskInfo all;
  ForEachReading(all, [&](const char* name, auto& value) { Read(vertex.at("metrics").at(name), value); });
  const SubtaskInfo now = node.Total();
  node.earlier = {all.rows_in - now.rows_in, all.rows_out - now.rows_out, all.bad_records - now.bad_records,
                  all.late_rows - now.late_rows};
  return node;
}

Json PlanToJson(const JobInfo& job) {
  Json nodes = Json::array();
  for (const NodeInfo& node : job.nodes) {
    Json inputs = Json::array();
    for (const NodeInfo::Input& input : node.inputs)
      inputs.push_back({{"num", inputs.size()}, {"id", job.nodes[input.node].id}, {"ship_strategy", input.exchange}});
    nodes.push_back(
        {{"id", node.id}, {"description", node.label}, {"parallelism", node.subtasks.size()}, {"inputs", inputs}});
  }
  return {{"jid", job.id}, {"name", job.name}, {"nodes", nodes}};
}

Json CheckpointToJson(const JobInfo& job, const CheckpointAttempt& checkpoint) {
  const Millis duration =
      checkpoint.status == Status::kInProgress ? WallTime::Now() - checkpoint.triggered : checkpoint.duration;
  Json json{{"id", checkpoint.id},
            {"status", kCheckpointStatuses[static_cast<size_t>(checkpoint.status)]},
            {"is_savepoint", false},
            {"checkpoint_type", "CHECKPOINT"},
            {"trigger_timestamp", checkpoint.triggered.millis()},
            {"end_to_end_duration", duration.count()},
            {"state_size", checkpoint.bytes},
            {"checkpointed_size", checkpoint.uploaded_bytes}};
  if (checkpoint.status == Status::kCompleted)
    json.update({{"latest_ack_timestamp", (checkpoint.triggered + duration).millis()},
                 {"external_path", job.checkpoint_directory}});
  if (checkpoint.status == Status::kFailed)
    json.update(
        {{"failure_timestamp", (checkpoint.triggered + duration).millis()}, {"failure_message", checkpoint.failure}});
  return json;
}

Json CheckpointsToJson(const JobInfo& job) {
  Json history = Json::array();
  for (auto each = job.checkpoint_history.rbegin(); each != job.checkpoint_history.rend(); ++each)
    history.push_back(CheckpointToJson(job, *each));
  const uint64_t in_progress = CheckpointsInProgress(job);
  return {{"counts",
           {{"total", job.completed_checkpoints + job.failed_checkpoints + in_progress},
            {"in_progress", in_progress},
            {"completed", job.completed_checkpoints},
            {"failed", job.failed_checkpoints}}},
          {"latest",
           {{"completed", LatestCompleted(job)},
            {"savepoint", LatestSavepoint(job)},
            {"failed", LatestWith(job, Status::kFailed)},
            {"restored", job.restored_checkpoint.IsNone() ? Json() : Json{{"id", job.restored_checkpoint}}}}},
          {"history", history}};
}

void ReadCheckpoints(const Json& checkpoints, JobInfo& job) {
  job.completed_checkpoints = checkpoints.at("counts").at("completed");
  job.failed_checkpoints = checkpoints.at("counts").at("failed");
  const Json& latest = checkpoints.at("latest");
  if (const Json& restored = latest.at("restored"); !restored.is_null())
    restored.at("id").get_to(job.restored_checkpoint);
  if (const Json& last = latest.at("completed"); !last.is_null()) {
    job.last_checkpoint = {last.at("id"), WallTime(last.at("latest_ack_timestamp").get<int64_t>()),
                           Millis(last.at("end_to_end_duration").get<int64_t>()), last.at("state_size"),
                           last.at("checkpointed_size")};
  }
}

Json TrendPointToJson(const TrendPoint& point) {
  return {{"timestamp", point.time.millis()},
          {"read-records-per-second", point.rows_in_per_second},
          {"write-records-per-second", point.rows_out_per_second},
          {"pending-records", OrNull(point.pending_records)}};
}

}  // namespace millrace
