#include "planner/plan/sink/resolve_conflicts.h"

#include <fmt/format.h>

#include "planner/plan/graph_builder.h"
#include "proto/operators/changelog.pb.h"

namespace millrace::planner {
namespace {

class ResolveConflicts : public Node {
 public:
  ResolveConflicts(NodePtr input, ConflictRule rule) : Node({input}), rule_(std::move(rule)) {
    columns_ = input->columns();
    properties_ = {.updates = InputRetracts(),
                   .deletes = InputRetracts(),
                   .cause = input->properties().cause,
                   .keys = {{rule_.keys}}};
  }

  std::optional<std::string> Fingerprint() const override { return std::nullopt; }

  std::vector<Demand> Needs(const Demand& demand) const override {
    Demand needs = Demand::Everything(width());
    needs.watermarks = demand.watermarks;
    return {needs};
  }

  Rewired Rebuild(std::span<const Rewired> inputs, const Demand&) const override {
    return {MakeResolveConflicts(inputs[0].node, rule_), FirstColumns(width())};
  }

  bool NeedsUpdateBefore(bool) const override { return true; }

  OperatorId Lower(GraphBuilder& graph, std::span<const OperatorId> inputs, bool update_before) const override {
    pb::ResolveConflictsSpec spec;
    spec.mutable_keys()->Assign(rule_.keys.begin(), rule_.keys.end());
    spec.mutable_identity()->Assign(rule_.identity.begin(), rule_.identity.end());
    spec.set_input_retracts(InputRetracts());
    spec.set_fails(rule_.fails);
    spec.set_emit_update_before(update_before);
    spec.set_ttl_millis(rule_.ttl_millis);
    spec.set_table(rule_.table);
    // Conflicts among updates are judged at checkpoints, so the job must take some.
    if (rule_.fails && InputRetracts()) graph.NotePublishingAtCheckpoints();

    const std::string detail =
        fmt::format("by ({}): DO {}", ListNames(columns_, rule_.keys), rule_.fails ? "ERROR" : "NOTHING");
    OperatorDraft draft = DraftOf(*this, "OnConflict", detail, update_before);
    draft.state = (InputRetracts() ? "the live rows of each key" : "each key") + DescribeTtl(rule_.ttl_millis);
    draft.parallelism = graph.ParallelismFor(rule_.keys);
    const bool has_moves = !rule_.fails && input()->properties().updates;
    draft.inputs = {{.from = has_moves ? MarkMoves(graph, inputs[0]) : inputs[0], .keys = rule_.keys}};
    draft.hashed_by = rule_.keys;
    return graph.Add(std::move(draft), spec);
  }

 private:
  bool InputRetracts() const { return !input()->properties().AppendOnly(); }

  OperatorId MarkMoves(GraphBuilder& graph, OperatorId from) const {
    pb::MarkMovesSpec spec;
    spec.mutable_keys()->Assign(rule_.keys.begin(), rule_.keys.end());
    spec.mutable_identity()->Assign(rule_.identity.begin(), rule_.identity.end());
    OperatorDraft draft = DraftOf(*input(), "MarkMoves", fmt::format("of ({})", ListNames(columns_, rule_.keys)), true);
    draft.properties.deletes = true;
    draft.parallelism = graph[from].parallelism;
    draft.inputs = {{.from = from}};
    draft.hashed_by = graph[from].hashed_by;
    return graph.Add(std::move(draft), spec);
  }

  ConflictRule rule_;
};

}  // namespace

NodePtr MakeResolveConflicts(NodePtr input, ConflictRule rule) {
  return std::make_shared<ResolveConflicts>(std::move(input), std::move(rule));
}

}  // namespace millrace::planner
