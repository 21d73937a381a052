#include "planner/plan/basic/basic_nodes.h"
#include "planner/plan/graph_builder.h"
#include "proto/operators/basic.pb.h"

namespace millrace::planner {
namespace {

class Normalize : public Node {
 public:
  Normalize(NodePtr input, ColumnList keys, int64_t ttl_millis)
      : Node({input}), keys_(std::move(keys)), ttl_millis_(ttl_millis) {
    columns_ = input->columns();
    properties_ = {.updates = true, .deletes = true, .cause = input->properties().cause, .keys = {{keys_}}};
  }

  std::optional<std::string> Fingerprint() const override { return planner::Fingerprint(keys_); }

  std::vector<Demand> Needs(const Demand& demand) const override {
    Demand needs = demand;
    needs.AddColumns(keys_);
    return {needs};
  }

  Rewired Rebuild(std::span<const Rewired> inputs, const Demand&) const override {
    return {MakeNormalize(inputs[0].node, inputs[0].Map(keys_), ttl_millis_), inputs[0].positions};
  }

  bool NeedsUpdateBefore(bool) const override { return input()->properties().lone_update_before; }
  bool NeedsExactRetractions(bool) const override { return false; }

  OperatorId Lower(GraphBuilder& graph, std::span<const OperatorId> inputs, bool) const override {
    pb::NormalizeSpec spec;
    spec.mutable_keys()->Add(keys_.begin(), keys_.end());
    spec.set_ttl_millis(ttl_millis_);
    const std::string keys = ListNames(columns_, keys_);
    OperatorDraft draft = DraftOf(*this, "Normalize", "by (" + keys + ")", true);
    draft.version_1_name = keys;
    draft.state = "the last row of each key" + DescribeTtl(ttl_millis_);
    draft.parallelism = graph.ParallelismFor(keys_);
    draft.inputs = {{.from = inputs[0], .keys = keys_}};
    draft.hashed_by = keys_;
    return graph.Add(std::move(draft), spec);
  }

 private:
  ColumnList keys_;
  int64_t ttl_millis_;
};

}  // namespace

NodePtr MakeNormalize(NodePtr input, ColumnList keys, int64_t ttl_millis) {
  return std::make_shared<Normalize>(std::move(input), std::move(keys), ttl_millis);
}

}  // namespace millrace::planner
