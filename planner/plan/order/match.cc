#include "planner/plan/order/match.h"

#include "planner/plan/basic/calc.h"
#include "planner/plan/require_inserts.h"
#include "proto/operators/ordered.pb.h"

namespace millrace::planner {
namespace {

class Match : public Node {
 public:
  Match(NodePtr input, RowOrder order, std::shared_ptr<const pb::MatchSpec> spec, std::vector<PlanColumn> columns)
      : Node({std::move(input)}), order_(std::move(order)), spec_(std::move(spec)) {
    columns_ = std::move(columns);
  }

  std::optional<std::string> Fingerprint() const override { return order_.Fingerprint() + spec_->SerializeAsString(); }

  std::vector<Demand> Needs(const Demand& demand) const override {
    Demand needs = NothingOf(0, demand);
    needs.AddColumns(FirstColumns(input()->width()));
    order_.AddTo(needs, *input());
    return {needs};
  }

  Rewired Rebuild(std::span<const Rewired> inputs, const Demand&) const override {
    return {MakeMatch(SelectColumns(inputs[0].node, inputs[0].positions), order_, spec_, columns_),
            FirstColumns(width())};
  }

  bool NeedsUpdateBefore(bool) const override { return false; }

  void CheckInputChanges() const override { RequireInserts(*input(), "MATCH_RECOGNIZE"); }

  OperatorId Lower(GraphBuilder& graph, std::span<const OperatorId> inputs, bool) const override {
    pb::MatchSpec spec = *spec_;
    order_.ToProto(*input(), *spec.mutable_order());
    std::string pattern;
    for (const pb::MatchSpec::Variable& variable : spec.pattern())
      pattern += (pattern.empty() ? "" : " ") + variable.name();
    OperatorDraft draft = order_.Draft(*this, "Match", pattern, graph, inputs[0], false);
    draft.state = "the rows of partial matches" +
                  (spec.within_millis() > 0 ? DescribeTtl(spec.within_millis()) : ", until they fail");
    draft.hashed_by = FirstColumns(order_.partition.size());
    return graph.Add(std::move(draft), spec);
  }

 private:
  RowOrder order_;
  std::shared_ptr<const pb::MatchSpec> spec_;
};

}  // namespace

NodePtr MakeMatch(NodePtr input, RowOrder order, std::shared_ptr<const pb::MatchSpec> spec,
                  std::vector<PlanColumn> columns) {
  return std::make_shared<Match>(std::move(input), std::move(order), std::move(spec), std::move(columns));
}

}  // namespace millrace::planner
