#include "planner/plan/window/arrival_times.h"

#include "planner/plan/graph_builder.h"
#include "planner/plan/window/window.h"
#include "proto/operators/window.pb.h"

namespace millrace::planner {
namespace {

class ArrivalTimes : public Node {
 public:
  // `identity` tells rows apart. Those columns are kept even if nothing reads them, or a retraction could cancel
  // another row than its own.
  ArrivalTimes(NodePtr input, ColumnList identity, const Window& window, Origin origin)
      : Node({input}), identity_(std::move(identity)), window_(window), origin_(std::move(origin)) {
    for (const PlanColumn& column : input->columns()) columns_.push_back(column.WithoutTime(origin_));
    columns_.push_back({"$arrival", Type::TimestampLtz(3).NotNull(), TimeAttribute::kEvent});
    properties_ = {.deletes = true, .cause = input->properties().cause};
  }

  std::optional<std::string> Fingerprint() const override {
    return planner::Fingerprint(identity_) + Describe(window_);
  }

  std::vector<Demand> Needs(const Demand& demand) const override {
    Demand needs = demand;
    needs.columns.resize(input()->width());
    needs.watermarks = false;
    needs.AddColumns(identity_);
    return {needs};
  }

  Rewired Rebuild(std::span<const Rewired> inputs, const Demand&) const override {
    Rewired result{std::make_shared<ArrivalTimes>(inputs[0].node, inputs[0].Map(identity_), window_, origin_),
                   inputs[0].positions};
    result.positions.push_back(inputs[0].node->width());
    return result;
  }

  bool NeedsUpdateBefore(bool) const override { return true; }

  OperatorId Lower(GraphBuilder& graph, std::span<const OperatorId> inputs, bool) const override {
    pb::ArrivalTimesSpec spec;
    ToProto(window_, *spec.mutable_window());
    const ColumnList whole_row = FirstColumns(input()->width());
    OperatorDraft draft = DraftOf(*this, "ArrivalTimes", "for " + Describe(window_), true);
    draft.state = "when each row came, until its windows close";
    draft.parallelism = graph.ParallelismFor(whole_row);
    draft.inputs = {{.from = inputs[0], .keys = whole_row}};
    draft.hashed_by = whole_row;
    return graph.Add(std::move(draft), spec);
  }

 private:
  ColumnList identity_;
  Window window_;
  Origin origin_;
};

ColumnList IdentityOf(const Node& node) {
  if (!node.properties().keys.empty()) return node.properties().keys[0].columns;
  ColumnList columns = FirstColumns(node.width());
  std::erase_if(columns, [&](uint32_t column) { return node.columns()[column].HoldsProcessingTime(); });
  return columns;
}

}  // namespace

NodePtr MakeArrivalTimes(NodePtr input, const Window& window, Origin origin) {
  ColumnList identity = IdentityOf(*input);
  return std::make_shared<ArrivalTimes>(std::move(input), std::move(identity), window, std::move(origin));
}

}  // namespace millrace::planner
