#include "jobmanager/restore/state_fit.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "connectors/formats/cdc/event_marks.h"
#include "connectors/source_position.h"
#include "connectors/table_proto.h"
#include "core/settings/job_settings.h"
#include "jobmanager/job/job_setup.h"
#include "jobmanager/restore/operator_fit.h"
#include "jobmanager/restore/operator_matching.h"
#include "jobmanager/restore/upstream.h"
#include "jobmanager/restore/version_1.h"
#include "proto/operators/basic.pb.h"
#include "proto/operators/table_io.pb.h"

// A restored job gives what its query says only if each operator has seen exactly the rows that its sources have
// passed. So this goes through the graph from the sources on, fits each operator's own state, and follows what is amiss
// to the operators and sinks that it reaches. In
//   orders -> Join -> Aggregate -> sink
// a join that must start empty leaves the aggregate with totals of rows that will never be retracted.
namespace millrace {
namespace {

using Kind = StateFate::Kind;

constexpr std::string_view kPosition = "position in the input";
constexpr std::string_view kWrittenRows = "the rows that it has written";

// What the restore means for the consumers of a node.
struct History {
  bool is_resumed = false;        // Some source goes on from a saved position, so earlier rows will not come again.
  bool retracts_earlier = false;  // The node may retract rows that it sent before the savepoint.
  std::string restarted;          // The label of a source that has no saved position.
  std::string incomplete;         // The label of an operator that lacks some state of earlier rows.
};

class GraphFit {
 public:
  GraphFit(const pb::StoredJob& job, pb::Manifest& manifest, FileSystem& files)
      : job_(job),
        graph_(job.graph()),
        files_(files),
        manifest_(manifest),
        context_{graph_, manifest.time_zone(), RestoreConsent(FromProto(graph_.settings())).trusts_edits,
                 FromProto(graph_.settings()).Get(setting::kApply) != "off"},
        saved_(ReadSavedOperators(manifest)),
        matches_(manifest.operators().empty() ? MatchVersion1Operators(graph_, saved_)
                                              : MatchOperators(graph_, saved_)) {
    for (pb::NodeSnapshot& snapshot : std::exchange(*manifest.mutable_nodes(), {})) {
      snapshot.clear_version_1_label();
      snapshots_[snapshot.node_id()].push_back(std::move(snapshot));
    }
  }

  std::vector<StateFate> Run() {
    for (int index = 0; index < graph_.nodes_size(); ++index) histories_.push_back(FitNode(index));
    for (const SavedOperator& each : saved_) {
      if (std::ranges::count(matches_, &each) > 0 || (!each.has_rows && !each.has_unkeyed)) continue;
      fates_.push_back({Kind::kDropped, each.label, "all", "the job has no such operator"});
    }
    return std::move(fates_);
  }

 private:
  History FitNode(int index) {
    const pb::Node& node = graph_.nodes(index);
    const SavedOperator* saved = matches_[index];
    std::vector<pb::NodeSnapshot> snapshots;
    if (saved != nullptr) snapshots = std::move(snapshots_[saved->id]);

    History history = HistoryOfInputs(node);
    if (node.inputs().empty()) {
      history = FitSource(node, saved, snapshots);
    } else if (node.spec().Is<pb::LimitSpec>()) {
      FitLimit(node, saved, snapshots, history);
    } else if (saved != nullptr && saved->has_unkeyed) {
      fates_.push_back({Kind::kKept, node.label(), "progress"});
    }
    if (node.spec().Is<pb::SinkSpec>()) FitSink(index, history);
    if (!node.state().tables().empty()) FitKeyedState(index, snapshots, history);
    for (pb::NodeSnapshot& snapshot : snapshots) {
      snapshot.set_node_id(node.id());
      *manifest_.add_nodes() = std::move(snapshot);
    }
    return history;
  }

  History HistoryOfInputs(const pb::Node& node) const {
    History all;
    for (const pb::Input& input : node.inputs()) {
      const History& each = histories_[input.node()];
      all.is_resumed |= each.is_resumed;
      all.retracts_earlier |= each.retracts_earlier;
      if (all.restarted.empty()) all.restarted = each.restarted;
      if (all.incomplete.empty()) all.incomplete = each.incomplete;
    }
    return all;
  }

  RestoreContext ContextFor(int index, const History& input) const {
    RestoreContext context = context_;
    context.follows_loss = !input.incomplete.empty();
    const SavedOperator& saved = *matches_[index];
    if (!saved.state || context.follows_loss) return context;
    std::vector<std::string> inputs;
    for (const int each : stateful_inputs_[index]) {
      if (matches_[each] == nullptr) return context;
      inputs.push_back(matches_[each]->id);
    }
    context.has_other_inputs = inputs != saved.stateful_inputs;
    return context;
  }

  static bool HasSameParameters(const pb::Node& node, const SavedOperator& saved) {
    return !saved.state || saved.state->parameters().value() == node.state().parameters().value();
  }

  History FitSource(const pb::Node& node, const SavedOperator* saved, std::vector<pb::NodeSnapshot>& snapshots) {
    if (saved != nullptr && !HasSameParameters(node, *saved)) {
      fates_.push_back({Kind::kDropped, node.label(), std::string(kPosition), "it has other rows"});
      snapshots.clear();
    }
    std::vector<std::string> positions;
    for (const pb::NodeSnapshot& snapshot : snapshots) {
      if (!snapshot.unkeyed().empty()) positions.push_back(snapshot.unkeyed());
    }
    if (positions.empty()) {
      fates_.push_back({Kind::kStartsEmpty, node.label(), std::string(kPosition)});
      return {.restarted = node.label()};
    }
    PositionFit fit{.kept = {{std::string(kPosition)}}};
    if (pb::SourceSpec source; node.spec().UnpackTo(&source)) {
      fit = FitPosition(FromProto(source), ContextOf(job_, node, files_), positions);
    }
    snapshots.resize(std::max(snapshots.size(), positions.size()));
    for (size_t i = 0; i < snapshots.size(); ++i) {
      snapshots[i].clear_unkeyed();
      if (i < positions.size()) snapshots[i].set_unkeyed(positions[i]);
    }
    for (const auto& [part, reason] : fit.kept) fates_.push_back({Kind::kKept, node.label(), part, reason});
    for (const auto& [part, reason] : fit.dropped) fates_.push_back({Kind::kDropped, node.label(), part, reason});
    for (const auto& [part, reason] : fit.starts_empty) {
      fates_.push_back({Kind::kStartsEmpty, node.label(), part, reason, true});
    }
    return {.is_resumed = true,
            .retracts_earlier = node.emits_changes(),
            .restarted = fit.dropped.empty() ? "" : node.label()};
  }

  // A limit has counted the rows that it left out too, so under a higher one it would pass too few.
  void FitLimit(const pb::Node& node, const SavedOperator* saved, std::vector<pb::NodeSnapshot>& snapshots,
                History& history) {
    const std::string part = "the count of rows";
    if (saved != nullptr && HasSameParameters(node, *saved)) {
      fates_.push_back({Kind::kKept, node.label(), part});
      return;
    }
    if (saved != nullptr) fates_.push_back({Kind::kDropped, node.label(), part, "it was saved as " + saved->label});
    snapshots.clear();
    fates_.push_back({Kind::kStartsEmpty, node.label(), part, {}, history.is_resumed});
    if (history.is_resumed) history.incomplete = node.label();
  }

  void FitSink(int index, const History& input) {
    const pb::Node& node = graph_.nodes(index);
    const SavedOperator* saved = matches_[index];
    if (saved == nullptr) {
      if (!input.retracts_earlier) return;
      fates_.push_back({Kind::kStartsEmpty, node.label(), std::string(kWrittenRows),
                        "it is new, and would be sent only the changes of rows from before the savepoint", true});
      return;
    }
    // Rows that were only inserted stay true, wherever their source goes on from.
    History relevant = input;
    if (!HasUpdatingInput(graph_, node)) relevant.restarted.clear();
    std::string reason = FindInheritedFault(node, relevant);
    if (reason.empty()) reason = FindSinkMismatch(node, *saved, ContextFor(index, input));
    if (!reason.empty()) fates_.push_back({Kind::kMadeWrong, node.label(), std::string(kWrittenRows), reason, true});
  }

  void FitKeyedState(int index, std::vector<pb::NodeSnapshot>& snapshots, History& history) {
    const pb::Node& node = graph_.nodes(index);
    const SavedOperator* saved = matches_[index];
    TablesFit fit =
        saved != nullptr ? FitTables(node, *saved, ContextFor(index, history)) : StartTablesEmpty(index, history);
    const bool keeps_rows = !fit.tables.empty();
    for (pb::NodeSnapshot& snapshot : snapshots) {
      if (!keeps_rows) snapshot.clear_keyed();
      if (snapshot.has_keyed()) *snapshot.mutable_keyed()->mutable_tables() = fit.tables;
    }
    if (node.spec().Is<pb::SinkSpec>()) return;  // A sink builds its index again from its table.
    const bool has_missed_rows = saved == nullptr || (saved->has_rows && !keeps_rows);
    if (has_missed_rows && history.is_resumed && AppliesChangeEvents(node)) snapshots.push_back(BegunMidway());

    const std::string inherited = keeps_rows ? FindInheritedFault(node, history) : "";
    if (!inherited.empty()) fit.fates.push_back({Kind::kMadeWrong, node.label(), "all that is kept", inherited, true});
    const bool is_incomplete = std::ranges::any_of(
        fit.fates, [](const StateFate& fate) { return fate.kind == Kind::kStartsEmpty && fate.needs_consent; });
    if (is_incomplete) history.incomplete = node.label();
    if (!node.spec().Is<pb::NormalizeSpec>() && !MaterializesRetractions(node)) {
      history.retracts_earlier = keeps_rows && node.emits_changes();
    }
    std::ranges::move(fit.fates, std::back_inserter(fates_));
  }

  TablesFit StartTablesEmpty(int index, const History& input) const {
    const pb::Node& node = graph_.nodes(index);
    const bool misses_rows = input.is_resumed && !CanBeginMidway(index);
    TablesFit fit;
    for (const pb::TableDescription& table : node.state().tables()) {
      const char* reason = misses_rows ? "it is new, and the rows from before the savepoint are not read again" : "";
      fit.fates.push_back({Kind::kStartsEmpty, node.label(), DescribeTable(table), reason, misses_rows});
    }
    return fit;
  }

  // Why what a node has kept, or written, does not agree with the state before it.
  std::string FindInheritedFault(const pb::Node& node, const History& input) const {
    if (!input.restarted.empty()) return fmt::format("it is from before {} starts anew", input.restarted);
    if (input.incomplete.empty()) return {};
    const bool is_updated = HasUpdatingInput(graph_, node);
    const char* effect = is_updated ? "will not update or retract its earlier results rightly"
                                    : "will give results that leave out earlier rows";
    return fmt::format("{} {}", input.incomplete, effect);
  }

  static bool AppliesChangeEvents(const pb::Node& node) {
    pb::NormalizeSpec spec;
    return node.spec().UnpackTo(&spec) && spec.has_events();
  }

  // Such a node passes on the retraction of a row that it has not seen.
  static bool MaterializesRetractions(const pb::Node& node) {
    pb::MaterializeSpec spec;
    return node.spec().UnpackTo(&spec) && spec.emits_retractions();
  }

  // A Normalize passes on the change of a row that it has not seen as it comes. If the saved job did that with every
  // change, the new one is at least as right.
  bool CanBeginMidway(int index) const {
    if (MaterializesRetractions(graph_.nodes(index))) return true;
    pb::NormalizeSpec spec;
    if (!graph_.nodes(index).spec().UnpackTo(&spec)) return false;
    if (!spec.has_events()) return spec.inexact_retractions();
    while (!graph_.nodes(index).inputs().empty()) index = static_cast<int>(graph_.nodes(index).inputs(0).node());
    const SavedOperator* source = matches_[index];
    if (source == nullptr || !source->state) return true;
    return std::ranges::none_of(source->state->columns(), connectors::cdc::IsMark, &pb::StateColumn::name);
  }

  // Tells the operator for change events that it has not seen the rows which its consumers hold.
  static pb::NodeSnapshot BegunMidway() {
    pb::ChangeEventsProgress progress;
    progress.set_began_midway(true);
    pb::NodeSnapshot snapshot;
    snapshot.set_unkeyed(progress.SerializeAsString());
    return snapshot;
  }

  const pb::StoredJob& job_;
  const pb::JobGraph& graph_;
  FileSystem& files_;
  pb::Manifest& manifest_;
  const RestoreContext context_;
  const std::vector<SavedOperator> saved_;
  const OperatorMatches matches_;
  const std::vector<std::vector<int>> stateful_inputs_ = FindStatefulInputs(graph_);
  std::map<std::string, std::vector<pb::NodeSnapshot>> snapshots_;  // By saved id.
  std::vector<History> histories_;                                  // One for each node that has been visited.
  std::vector<StateFate> fates_;
};

}  // namespace

std::vector<StateFate> FitState(const pb::StoredJob& job, pb::Manifest& saved, FileSystem& files) {
  return GraphFit(job, saved, files).Run();
}

}  // namespace millrace
