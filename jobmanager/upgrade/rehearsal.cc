#include "jobmanager/upgrade/rehearsal.h"

#include <fmt/format.h>

#include <algorithm>

#include "connectors/kafka/source/replay.h"
#include "connectors/support/stored_state.h"
#include "connectors/table_proto.h"
#include "jobmanager/job/job_setup.h"
#include "jobmanager/restore/saved_operators.h"
#include "jobmanager/upgrade/job_watch.h"
#include "jobmanager/upgrade/rehearsal_graph.h"
#include "proto/operators/basic.pb.h"
#include "state/checkpoints/manifest_log.h"

namespace millrace {
namespace {

namespace replay = connectors::kafka;

// The table of a source that is read up to a fence.
std::optional<TableDefinition> ReplayedTableOf(const pb::Node& node) {
  pb::SourceSpec source;
  if (!node.spec().UnpackTo(&source)) return std::nullopt;
  TableDefinition table = FromProto(source).table;
  return replay::IsReplayable(table) ? std::optional(std::move(table)) : std::nullopt;
}

bool IsSavedSource(const pb::SavedOperator& saved) { return saved.state().parameters().Is<pb::SourceSpec>(); }

// The old job's source that the node takes the place of: the one of the same name, or else one that reads the same
// topic. Of several, it is the one that feeds the same sinks.
const pb::SavedOperator* PredecessorOf(const pb::Node& node, const TableDefinition& table,
                                       const pb::Manifest& old_state) {
  const pb::SavedOperator* found = nullptr;
  for (const pb::SavedOperator& saved : old_state.operators()) {
    if (!IsSavedSource(saved) || !replay::SharesTopic(table, ConnectorStateOf(old_state, saved.node_id()))) continue;
    const auto rank = [&](const pb::SavedOperator& each) {
      return std::pair(each.state().table() == node.state().table(),
                       std::ranges::equal(each.state().sinks(), node.state().sinks()));
    };
    if (found == nullptr || rank(saved) > rank(*found)) found = &saved;
  }
  return found;
}

// The latest watermark that the source has brought about in any operator.
Watermark WatermarkAfter(const pb::SavedOperator& source, const pb::Manifest& state) {
  std::map<std::string_view, int64_t> least;
  for (const pb::NodeSnapshot& node : state.nodes()) {
    if (!node.has_watermark()) continue;
    int64_t& watermark = least.try_emplace(node.node_id(), INT64_MAX).first->second;
    watermark = std::min(watermark, node.watermark());
  }
  Watermark latest = kNoWatermark;
  for (const pb::SavedOperator& saved : state.operators()) {
    const bool is_downstream = std::ranges::count(saved.state().sources(), source.state().table()) > 0;
    if (is_downstream && saved.has_layout() && least.contains(saved.node_id()) &&
        Watermark(least.at(saved.node_id())) != kFinalWatermark) {
      latest = std::max(latest, Watermark(least.at(saved.node_id())));
    }
  }
  return latest;
}

// What the source's watermarks are computed by. Empty if it has none.
std::string WatermarkRuleIn(const pb::Manifest& state, const std::string& node_id) {
  for (const std::string& snapshot : ConnectorStateOf(state, node_id)) {
    if (std::string rule = connectors::LoadSnapshot(snapshot).watermarks().rule(); !rule.empty()) return rule;
  }
  return {};
}

}  // namespace

Rehearsal::Rehearsal(JobManager& manager, std::string job_id, const pb::JobGraph& graph)
    : manager_(manager), job_id_(std::move(job_id)), graph_(graph), rehearsal_(MakeRehearsalGraph(graph)) {}

bool Rehearsal::HasUpsertSinks() const { return std::ranges::any_of(rehearsal_.nodes(), IsScanOfSink); }

std::map<std::string, std::string> Rehearsal::StartPositions(const pb::Manifest& old_state) const {
  std::map<std::string, std::string> positions;
  for (const pb::Node& node : graph_.nodes()) {
    const std::optional<TableDefinition> table = ReplayedTableOf(node);
    const pb::SavedOperator* before = table ? PredecessorOf(node, *table, old_state) : nullptr;
    if (table && before == nullptr) RequireOnlyUpsertSinks(rehearsal_, node);
    if (before != nullptr)
      positions[node.id()] = replay::StartOfReplay(*table, ConnectorStateOf(old_state, before->node_id()));
  }
  return positions;
}

std::vector<pb::Cue> Rehearsal::CuesFor(const pb::Manifest& old_state, Round round) const {
  const bool has_append_sinks = std::ranges::any_of(rehearsal_.nodes(), IsFilterOfSink);
  const pb::Manifest own = NewestStateOf(manager_, job_id_);
  std::vector<pb::Cue> cues;
  for (const pb::Node& node : rehearsal_.nodes()) {
    const std::optional<TableDefinition> table = ReplayedTableOf(node);
    // A database's table is read once, when the old job writes to it no more.
    if (!node.inputs().empty() || (IsScanOfSink(node) && !table && round != Round::kLast)) continue;
    pb::Cue& cue = cues.emplace_back();
    cue.set_node_id(node.id());
    if (!table) continue;
    const pb::SavedOperator* before = IsScanOfSink(node) ? nullptr : PredecessorOf(node, *table, old_state);
    cue.add_fence(replay::EndOfReplay(
        *table, before != nullptr ? ConnectorStateOf(old_state, before->node_id()) : std::vector<std::string>()));
    if (before == nullptr) continue;

    // The old job's watermark says which windows an append sink has. It also makes up for idle partitions, which a
    // replay cannot tell from those at their fence. But under another rule it is not the edited query's.
    const std::string rule = WatermarkRuleIn(old_state, before->node_id());
    if (!rule.empty() && (has_append_sinks || rule == WatermarkRuleIn(own, node.id()))) {
      cue.set_watermark(WatermarkAfter(*before, old_state).millis());
    }
  }
  return cues;
}

bool Rehearsal::HasObeyed(const pb::Cue& cue, const pb::Manifest& own) const {
  if (!cue.fence().empty()) return replay::HasReached(ConnectorStateOf(own, cue.node_id()), cue.fence(0));
  return std::ranges::all_of(own.nodes(), [&](const pb::NodeSnapshot& node) {
    if (node.node_id() != cue.node_id()) return true;
    if (cue.differences() != pb::Cue::NONE) return node.unkeyed() >= std::to_string(cue.differences());
    // The snapshot of a source's coordinator does not say whether the input has ended.
    return node.input_ended() || node.is_of_coordinator();
  });
}

// Only a checkpoint shows that all rows before a place have been through every operator.
void Rehearsal::CueUntilObeyed(const std::vector<pb::Cue>& cues) {
  constexpr Millis kLongestPause = 10s;
  constexpr uint64_t kMostRestartsInARow = 5;
  const SteadyTime began = SteadyTime::Now();
  uint64_t earlier_restarts = WatchJob(manager_, job_id_, 0ms).restarts;
  for (Millis pause = 0ms;; pause = std::clamp((SteadyTime::Now() - began) / 8, 10ms, kLongestPause)) {
    const JobInfo job = WatchJob(manager_, job_id_, pause);
    if (job.status == JobStatus::kFailed || job.restarts >= earlier_restarts + kMostRestartsInARow) {
      throw job.failures.back().error.Within("the rebuild has failed");
    }
    if (HasEnded(job.status))
      throw Error(Fault::kEnvironment, fmt::format("the rebuild, job {}, has been ended", job_id_));
    if (job.status != JobStatus::kRunning) continue;
    for (const pb::Cue& cue : cues) manager_.SendCue(job_id_, cue);
    const std::optional<pb::Manifest> own = TakeCheckpoint(manager_, job_id_);
    if (own) earlier_restarts = job.restarts;
    if (own && own->attempt() == job.attempt &&
        std::ranges::all_of(cues, [&](const pb::Cue& cue) { return HasObeyed(cue, *own); }))
      return;
  }
}

void Rehearsal::CatchUp(const std::string& old_id) {
  constexpr Millis kCloseBehind = 1s;
  CueUntilObeyed({});  // Its first checkpoint tells the rules of its watermarks.
  for (Millis last = kNever;;) {
    const SteadyTime began = SteadyTime::Now();
    TakeCheckpoint(manager_, old_id);
    CueUntilObeyed(CuesFor(NewestStateOf(manager_, old_id), Round::kCatchingUp));
    const Millis taken = SteadyTime::Now() - began;
    if (taken < kCloseBehind || taken + taken / 4 > std::exchange(last, taken)) return;
  }
}

void Rehearsal::Reach(const pb::Manifest& old_state) {
  std::vector<pb::Cue> cues = CuesFor(old_state, Round::kLast);
  CueUntilObeyed(cues);
  std::erase_if(cues, [](const pb::Cue& cue) { return !cue.has_watermark(); });
  for (pb::Cue& cue : cues) cue.set_reaches_watermark(true);
  if (!cues.empty()) CueUntilObeyed(cues);
}

void Rehearsal::WriteDifferences() {
  for (const pb::Cue::Differences step : {pb::Cue::DELETES, pb::Cue::UPSERTS}) {
    std::vector<pb::Cue> cues;
    for (const pb::Node& node : rehearsal_.nodes()) {
      if (!node.spec().Is<pb::DifferencesSpec>()) continue;
      cues.emplace_back().set_node_id(node.id());
      cues.back().set_differences(step);
    }
    CueUntilObeyed(cues);
  }
}

std::string Rehearsal::Stop() {
  std::string path = StopForUpgrade(manager_, job_id_);
  ManifestLog manifests(manager_.files(), path);
  pb::Manifest manifest = manifests.ReadNewest().value();
  google::protobuf::erase_if(*manifest.mutable_nodes(), [&](const pb::NodeSnapshot& node) {
    return std::ranges::count(graph_.nodes(), node.node_id(), &pb::Node::id) == 0;
  });
  DescribeOperators(graph_, manifest);
  if (!manifests.Publish(manifest)) throw Error(Fault::kTransient, "another job manager has written to " + path);
  return path;
}

}  // namespace millrace
