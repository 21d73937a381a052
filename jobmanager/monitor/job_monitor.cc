#include "jobmanager/monitor/job_monitor.h"

#include <algorithm>

#include "core/settings/process_settings.h"
#include "jobmanager/monitor/diagnosis.h"
#include "proto/convert.h"
#include "proto/operators/table_io.pb.h"

namespace millrace {
namespace {

constexpr Millis kRateSpan = 3s;
constexpr Millis kRefreshInterval = 200ms;
constexpr Millis kTrendStep = 2s;
constexpr size_t kTrendPoints = 300;
constexpr size_t kRememberedCheckpoints = 30;

template <typename Item>
void Remember(std::vector<Item>& items, size_t most, Item item) {
  if (items.size() == most) items.erase(items.begin());
  items.push_back(std::move(item));
}

NodeInfo Describe(const pb::Node& node, uint32_t parallelism) {
  NodeInfo info{.id = node.id(),
                .label = node.label(),
                .subtasks = std::vector<SubtaskInfo>(parallelism),
                .stage = node.stage(),
                .is_sink = node.spec().Is<pb::SinkSpec>() || node.spec().Is<pb::CollectSpec>()};
  for (const pb::Input& input : node.inputs())
    info.inputs.push_back({input.node(), pb::Input::Exchange_Name(input.exchange())});
  return info;
}

void ClearRates(std::vector<NodeInfo>& nodes) {
  for (NodeInfo& node : nodes) {
    for (SubtaskInfo& subtask : node.subtasks) {
      subtask.rows_in_per_second = 0;
      subtask.rows_out_per_second = 0;
      subtask.busy = 0;
      subtask.backpressured = 0;
    }
  }
}

}  // namespace

JobMonitor::JobMonitor(JobInfo& info, const pb::JobGraph& graph) : info_(info) {
  info_.is_bounded = graph.bounded();
  info_.status_since = WallTime::Now();
  Reset(graph);
}

JobMonitor::~JobMonitor() = default;

void JobMonitor::Reset(const pb::JobGraph& graph) {
  evidence_ = std::make_unique<Evidence>(graph, FromProto(graph.settings()).Get(setting::kDiagnosisDelay));
  const std::vector<NodeInfo> before = std::exchange(info_.nodes, {});
  for (const pb::Node& node : graph.nodes()) {
    const uint32_t parallelism = graph.stages(static_cast<int>(node.stage())).parallelism();
    info_.nodes.push_back(Describe(node, parallelism));
    evidence_->nodes.emplace_back(parallelism);
    if (const auto same = std::ranges::find(before, node.id(), &NodeInfo::id); same != before.end()) {
      const SubtaskInfo all = same->AllAttempts();
      info_.nodes.back().earlier = {all.rows_in, all.rows_out, all.bad_records, all.late_rows};
    }
  }
}

void JobMonitor::SetStatus(JobStatus status) {
  if (std::exchange(info_.status, status) == status) return;
  info_.status_since = WallTime::Now();
  next_refresh_ = {};
  if (!HasEnded(status)) return;
  // A checkpoint that is still under way has been given up, but nothing was wrong with it.
  if (PendingCheckpoint() != nullptr) info_.checkpoint_history.pop_back();
  Refresh();
}

void JobMonitor::Deployed(const pb::JobGraph& graph, const std::vector<pb::Hello>& slots) {
  if (PendingCheckpoint() != nullptr) info_.checkpoint_history.pop_back();
  Reset(graph);
  for (NodeInfo& node : info_.nodes) {
    for (size_t slot = 0; slot < node.subtasks.size(); ++slot) node.subtasks[slot].worker = slots[slot].worker_id();
  }
}

void JobMonitor::Measured(const pb::WorkerMessage& message) {
  for (const pb::NodeMetrics& report : message.metrics()) {
    if (report.node() >= info_.nodes.size() || report.subtask() >= info_.nodes[report.node()].subtasks.size()) continue;
    History& history = evidence_->nodes[report.node()][report.subtask()];
    history.Add(report, std::max(kRateSpan, evidence_->delay));
    SubtaskInfo& subtask = info_.nodes[report.node()].subtasks[report.subtask()];
    subtask.worker = std::exchange(subtask, history.Read(kRateSpan)).worker;
  }
}

void JobMonitor::Failed(const Error& error, bool restarts) {
  info_.restarts += restarts;
  CheckpointAttempt* pending = PendingCheckpoint();
  if (pending == nullptr) return;
  pending->status = CheckpointAttempt::Status::kFailed;
  pending->duration = WallTime::Now() - pending->triggered;
  pending->failure = error.what();
  ++info_.failed_checkpoints;
}

void JobMonitor::Triggered(CheckpointId id) {
  if (info_.checkpoint_directory.empty()) return;
  Remember(info_.checkpoint_history, kRememberedCheckpoints, {.id = id, .triggered = WallTime::Now()});
  evidence_->unacknowledged.clear();
  for (const pb::Stage& stage : evidence_->graph.stages()) evidence_->unacknowledged.push_back(stage.parallelism());
}

void JobMonitor::Acknowledged(uint32_t stage) {
  std::vector<uint32_t>& waiting = evidence_->unacknowledged;
  if (stage < waiting.size() && waiting[stage] > 0) --waiting[stage];
}

void JobMonitor::Retried(const Error& error) {
  if (PendingCheckpoint() == nullptr) return;
  const CheckpointAttempt next_try = *PendingCheckpoint();
  Failed(error, /*restarts=*/false);
  Remember(info_.checkpoint_history, kRememberedCheckpoints, next_try);
}

void JobMonitor::Completed(const JobInfo::CheckpointInfo& checkpoint) {
  CheckpointAttempt* pending = PendingCheckpoint();
  if (pending == nullptr || pending->id != checkpoint.id) return;
  pending->status = CheckpointAttempt::Status::kCompleted;
  pending->duration = checkpoint.duration;
  pending->bytes = checkpoint.bytes;
  pending->uploaded_bytes = checkpoint.uploaded_bytes;
}

CheckpointAttempt* JobMonitor::PendingCheckpoint() {
  std::vector<CheckpointAttempt>& history = info_.checkpoint_history;
  const bool is_pending = !history.empty() && history.back().status == CheckpointAttempt::Status::kInProgress;
  return is_pending ? &history.back() : nullptr;
}

void JobMonitor::Refresh() {
  if (SteadyTime::Now() < next_refresh_) return;
  next_refresh_ = SteadyTime::Now() + kRefreshInterval;
  if (info_.status != JobStatus::kRunning) ClearRates(info_.nodes);
  const WallTime now = WallTime::Now();
  info_.diagnoses = Diagnose(info_, *evidence_, now);
  ExtendTrend(now);
}

void JobMonitor::ExtendTrend(WallTime now) {
  if (HasEnded(info_.status) || (!info_.trend.empty() && std::chrono::abs(now - info_.trend.back().time) < kTrendStep))
    return;
  TrendPoint point{.time = now};
  for (const NodeInfo& node : info_.nodes) {
    const SubtaskInfo total = node.Total();
    if (node.inputs.empty()) point.rows_in_per_second += total.rows_out_per_second;
    if (node.is_sink) point.rows_out_per_second += total.rows_in_per_second;
    if (total.pending_records) point.pending_records = point.pending_records.value_or(0) + *total.pending_records;
  }
  Remember(info_.trend, kTrendPoints, point);
}

}  // namespace millrace
