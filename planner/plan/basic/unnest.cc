#include <fmt/format.h>

#include "planner/plan/basic/basic_nodes.h"
#include "planner/plan/graph_builder.h"
#include "proto/operators/unnest.pb.h"

namespace millrace::planner {
namespace {

class Unnest : public Node {
 public:
  Unnest(NodePtr input, uint32_t column, ColumnList kept, bool pads)
      : Node({input}), column_(column), kept_(std::move(kept)), pads_(pads) {
    for (const uint32_t passed : kept_) columns_.push_back(input->columns()[passed]);
    const Type& type = input->columns()[column].type;
    if (type.IsNested()) AddColumn(type.kind() == TypeKind::kMap ? "$key" : "$element", type.child(0));
    if (type.kind() == TypeKind::kMap) AddColumn("$value", type.child(1));
    AddColumn("$position", Type::Int().NotNull());
    properties_ = input->properties();
    properties_.keys.clear();
    // An update may leave fewer rows than it takes back.
    properties_.lone_update_before = properties_.updates;
  }

  std::optional<std::string> Fingerprint() const override {
    return fmt::format("{},{},{}", column_, planner::Fingerprint(kept_), pads_);
  }

  std::vector<Demand> Needs(const Demand& demand) const override {
    Demand needs = NothingOf(0, demand);
    for (size_t i = 0; i < kept_.size(); ++i) needs.columns[kept_[i]].Add(demand.columns[i]);
    needs.AddColumns({column_});
    return {needs};
  }

  Rewired Rebuild(std::span<const Rewired> inputs, const Demand& demand) const override {
    Demand output = demand;
    ColumnList kept;
    for (uint32_t i = 0; i < width(); ++i) {
      if (i >= kept_.size()) output.AddColumns({i});
      if (i < kept_.size() && demand.columns[i].used) kept.push_back(inputs[0].positions[kept_[i]]);
    }
    return {std::make_shared<Unnest>(inputs[0].node, inputs[0].positions[column_], kept, pads_), output.Positions()};
  }

  NodePtr AcceptFilter(ExprList& conditions, const FilterFunction& filter) const override {
    return PushFilterOnColumns(kept_, conditions, filter);
  }

  bool NeedsUpdateBefore(bool) const override { return true; }
  bool NeedsExactRetractions(bool consumers_need) const override { return consumers_need; }

  OperatorId Lower(GraphBuilder& graph, std::span<const OperatorId> inputs, bool) const override {
    pb::UnnestSpec spec;
    spec.set_column(column_);
    spec.mutable_kept()->Assign(kept_.begin(), kept_.end());
    spec.set_pads(pads_);
    const std::string detail = input()->columns()[column_].name + (pads_ ? ", padded" : "");
    OperatorDraft draft = DraftOf(*this, "Unnest", detail, true);
    draft.parallelism = graph[inputs[0]].parallelism;
    draft.inputs = {{inputs[0]}};
    return graph.Add(std::move(draft), spec);
  }

 private:
  void AddColumn(std::string name, const Type& type) {
    columns_.push_back({std::move(name), pads_ ? type.Nullable() : type});
  }

  uint32_t column_;
  ColumnList kept_;
  bool pads_;
};

}  // namespace

NodePtr MakeUnnest(NodePtr input, uint32_t column, bool pads) {
  ColumnList kept = FirstColumns(input->width());
  return std::make_shared<Unnest>(std::move(input), column, std::move(kept), pads);
}

}  // namespace millrace::planner
