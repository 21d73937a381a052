#include <fmt/format.h>

#include "planner/plan/graph_builder.h"
#include "planner/plan/join/join.h"
#include "proto/convert.h"
#include "proto/operators/window.pb.h"

namespace millrace::planner {
namespace {

class TemporalJoin : public Node {
 public:
  TemporalJoin(NodePtr left, NodePtr right, VersionLookup lookup) : Node({left, right}), lookup_(std::move(lookup)) {
    for (uint32_t i = 0; i < left->width(); ++i) {
      const PlanColumn& column = left->columns()[i];
      const bool in_order = i == lookup_.left.time || column.time != TimeAttribute::kEvent;
      columns_.push_back(in_order ? column : column.WithoutTime(lookup_.origin));
    }
    for (const PlanColumn& column : right->columns()) {
      columns_.push_back(column.WithoutTime(lookup_.origin));
      if (lookup_.pads) columns_.back().type = column.type.Nullable();
    }
    properties_ = left->properties();
    properties_.lone_update_before = properties_.updates;
    for (Key& key : properties_.keys) key.upsert = properties_.AppendOnly();
  }

  std::optional<std::string> Fingerprint() const override {
    return fmt::format("{}{},{}{},{},{}", planner::Fingerprint(lookup_.left.keys), lookup_.left.time,
                       planner::Fingerprint(lookup_.right.keys), lookup_.right.time, lookup_.pads,
                       planner::Fingerprint(lookup_.condition));
  }

  ExprList Expressions() const override { return Conjuncts(lookup_.condition); }

  std::vector<Demand> Needs(const Demand& demand) const override {
    std::vector<Demand> needs = DemandsOfJoinInputs(*this, demand, Conjuncts(lookup_.condition));
    for (const size_t i : {0, 1}) {
      needs[i].AddColumns(side(i).keys);
      needs[i].AddColumns({side(i).time});
      needs[i].watermarks = true;
    }
    return needs;
  }

  Rewired Rebuild(std::span<const Rewired> inputs, const Demand&) const override {
    VersionLookup lookup = lookup_;
    lookup.left = {inputs[0].Map(lookup.left.keys), inputs[0].positions[lookup.left.time]};
    lookup.right = {inputs[1].Map(lookup.right.keys), inputs[1].positions[lookup.right.time]};
    const JoinedColumns joined = JoinColumns(inputs);
    lookup.condition = Substitute(lookup.condition, joined.values);
    return {MakeTemporalJoin(inputs[0].node, inputs[1].node, std::move(lookup)), joined.positions};
  }

  // A filter on the right would bring back an older version.
  NodePtr AcceptFilter(ExprList& conditions, const FilterFunction& filter) const override {
    const ColumnList left = FirstColumns(input(0)->width());
    ExprList taken = Extract(conditions, [&](const ExprPtr& part) { return ContainsAll(left, ColumnsRead(*part)); });
    return taken.empty() ? nullptr : WithInputs({filter(input(0), std::move(taken)), input(1)});
  }

  bool NeedsUpdateBefore(bool) const override { return true; }

  OperatorId Lower(GraphBuilder& graph, std::span<const OperatorId> inputs, bool) const override {
    pb::TemporalJoinSpec spec;
    for (const size_t i : {0, 1}) {
      pb::TemporalJoinSpec::Side& out = i == 0 ? *spec.mutable_left() : *spec.mutable_right();
      out.mutable_keys()->Assign(side(i).keys.begin(), side(i).keys.end());
      out.set_time(side(i).time);
    }
    if (lookup_.condition) *spec.mutable_condition() = ToProto(*lookup_.condition);
    spec.set_pads(lookup_.pads);
    spec.set_update_before_deletes(input(1)->properties().lone_update_before);

    const std::string keys = fmt::format("({}) = ({})", ListNames(input(0)->columns(), lookup_.left.keys),
                                         ListNames(input(1)->columns(), lookup_.right.keys));
    std::string detail =
        fmt::format("{} AS OF {} ON {}", lookup_.pads ? "LEFT" : "INNER", columns_[lookup_.left.time].name, keys);
    if (lookup_.condition) detail += " AND " + ToSql(lookup_.condition, columns_);
    OperatorDraft draft = DraftOf(*this, "TemporalJoin", detail, true);
    draft.version_1_name = keys;
    draft.state = "the left rows and the versions that the watermark has not passed, and each key's version in force";
    draft.parallelism = graph.ParallelismFor(lookup_.left.keys);
    draft.inputs = {{inputs[0], 0, lookup_.left.keys}, {inputs[1], 1, lookup_.right.keys}};
    draft.hashed_by = lookup_.left.keys;
    return graph.Add(std::move(draft), spec);
  }

 private:
  const VersionLookup::Side& side(size_t i) const { return i == 0 ? lookup_.left : lookup_.right; }

  VersionLookup lookup_;
};

}  // namespace

NodePtr MakeTemporalJoin(NodePtr left, NodePtr right, VersionLookup lookup) {
  return std::make_shared<TemporalJoin>(std::move(left), std::move(right), std::move(lookup));
}

bool IsTemporalJoin(const Node& node) { return dynamic_cast<const TemporalJoin*>(&node) != nullptr; }

}  // namespace millrace::planner
