#include "planner/plan/sink/sink_inputs.h"

#include <set>

#include "planner/plan/graph_builder.h"
#include "planner/plan/sink/whole_row_node.h"
#include "proto/operators/basic.pb.h"

namespace millrace::planner {
namespace {

// Adds an operator that leaves each row in its subtask.
OperatorId AddInPlace(GraphBuilder& graph, OperatorId from, OperatorDraft draft,
                      const google::protobuf::Message& spec) {
  draft.parallelism = graph[from].parallelism;
  draft.hashed_by = graph[from].hashed_by;
  draft.inputs = {{from}};
  return graph.Add(std::move(draft), spec);
}

class Upserts : public WholeRowNode {
 public:
  Upserts(NodePtr input, std::vector<PlanColumn> columns, ColumnList key)
      : WholeRowNode(std::move(input), std::move(columns)), key_(std::move(key)) {
    properties_.deletes = true;
  }

  Rewired Rebuild(std::span<const Rewired> inputs, const Demand&) const override {
    return {MakeUpserts(inputs[0].node, columns_, key_), FirstColumns(width())};
  }

  bool NeedsUpdateBefore(bool) const override { return true; }

  OperatorId Lower(GraphBuilder& graph, std::span<const OperatorId> inputs, bool) const override {
    pb::MaterializeSpec spec;
    spec.mutable_keys()->Assign(key_.begin(), key_.end());
    spec.set_is_in_order(true);
    return AddInPlace(graph, inputs[0], DraftOf(*this, "Upserts", "by (" + ListNames(columns_, key_) + ")", false),
                      spec);
  }

 private:
  ColumnList key_;
};

class NotNull : public WholeRowNode {
 public:
  NotNull(NodePtr input, std::vector<PlanColumn> columns, pb::NotNullSpec spec)
      : WholeRowNode(std::move(input), std::move(columns)), spec_(std::move(spec)) {}

  Rewired Rebuild(std::span<const Rewired> inputs, const Demand&) const override {
    return {MakeNotNull(inputs[0].node, columns_, spec_), FirstColumns(width())};
  }

  bool NeedsUpdateBefore(bool consumers_need) const override { return consumers_need; }

  OperatorId Lower(GraphBuilder& graph, std::span<const OperatorId> inputs, bool) const override {
    std::set<uint32_t> checked(spec_.columns().begin(), spec_.columns().end());
    checked.insert(spec_.nested_columns().begin(), spec_.nested_columns().end());
    const std::string names = ListNames(columns_, ColumnList(checked.begin(), checked.end()));
    return AddInPlace(graph, inputs[0], DraftOf(*this, "NotNull", "(" + names + ")", graph[inputs[0]].update_before),
                      spec_);
  }

 private:
  pb::NotNullSpec spec_;
};

class Materialize : public WholeRowNode {
 public:
  Materialize(const NodePtr& input, std::vector<PlanColumn> columns, Materialization materialization)
      : WholeRowNode(input, std::move(columns)), materialization_(std::move(materialization)) {
    properties_ = {
        .updates = true, .deletes = true, .cause = input->properties().cause, .keys = {{materialization_.key}}};
  }

  Rewired Rebuild(std::span<const Rewired> inputs, const Demand&) const override {
    return {MakeMaterialize(inputs[0].node, columns_, materialization_), FirstColumns(width())};
  }

  bool NeedsUpdateBefore(bool) const override { return true; }

  OperatorId Lower(GraphBuilder& graph, std::span<const OperatorId> inputs, bool) const override {
    const auto& [key, emits_retractions, ttl_millis, parallelism] = materialization_;
    pb::MaterializeSpec spec;
    spec.mutable_keys()->Assign(key.begin(), key.end());
    spec.set_ttl_millis(ttl_millis);
    spec.set_emits_retractions(emits_retractions);
    const std::string names = ListNames(columns_, key);
    OperatorDraft draft = DraftOf(*this, "Materialize", "by (" + names + ")", emits_retractions);
    // In version 1 only an upsert sink had a materializer, whose state no other may claim.
    draft.version_1_name = emits_retractions ? "retractions by " + names : names;
    draft.state = "the live rows of each key" + DescribeTtl(ttl_millis);
    draft.parallelism = parallelism.value_or(graph[inputs[0]].parallelism);
    draft.inputs = {{.from = inputs[0], .keys = key}};
    draft.hashed_by = key;
    return graph.Add(std::move(draft), spec);
  }

 private:
  Materialization materialization_;
};

}  // namespace

NodePtr MakeUpserts(NodePtr input, std::vector<PlanColumn> columns, ColumnList key) {
  return std::make_shared<Upserts>(std::move(input), std::move(columns), std::move(key));
}

NodePtr MakeNotNull(NodePtr input, std::vector<PlanColumn> columns, const pb::NotNullSpec& spec) {
  return std::make_shared<NotNull>(std::move(input), std::move(columns), spec);
}

NodePtr MakeMaterialize(NodePtr input, std::vector<PlanColumn> columns, Materialization materialization) {
  return std::make_shared<Materialize>(input, std::move(columns), std::move(materialization));
}

}  // namespace millrace::planner
