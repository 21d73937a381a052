#include <fmt/format.h>

#include "planner/plan/order/row_order.h"
#include "planner/plan/require_inserts.h"
#include "proto/operators/basic.pb.h"
#include "proto/operators/ordered.pb.h"

namespace millrace::planner {
namespace {

class Sort : public Node {
 public:
  Sort(NodePtr input, RowOrder order, RowRange range) : Node({input}), order_(std::move(order)), range_(range) {
    columns_ = order_.batch ? PlainColumns(FieldsOf(input->columns())) : input->columns();
    properties_ = input->properties();
  }

  std::optional<std::string> Fingerprint() const override { return order_.Fingerprint() + DescribeRange(); }

  std::vector<Demand> Needs(const Demand& demand) const override {
    Demand needs = demand;
    order_.AddTo(needs, *input());
    return {needs};
  }

  Rewired Rebuild(std::span<const Rewired> inputs, const Demand&) const override {
    return {std::make_shared<Sort>(inputs[0].node, order_.Rewire(inputs[0]), range_), inputs[0].positions};
  }

  std::optional<uint64_t> RowsRead() const {
    if (!order_.keys.empty() || !range_.limit || *range_.limit > UINT64_MAX - range_.offset) return std::nullopt;
    return range_.offset + *range_.limit;
  }

  bool NeedsUpdateBefore(bool) const override { return true; }

  void CheckInputChanges() const override {
    if (!order_.batch && !order_.keys.empty()) RequireInserts(*input(), "a sort by time");
  }

  OperatorId Lower(GraphBuilder& graph, std::span<const OperatorId> inputs, bool) const override {
    const bool sorts = !order_.keys.empty();
    OperatorDraft draft = order_.Draft(*this, sorts ? "Sort" : "Limit", DescribeRange(), graph, inputs[0], false);
    if (!sorts) {
      draft.state = "a count of rows";
      return graph.Add(std::move(draft), WithRange(pb::LimitSpec()));
    }
    pb::TimeSortSpec by_time;
    order_.ToProto(*input(), *by_time.mutable_order());
    draft.state = order_.batch ? "the rows, until the input ends" : "the rows, until time has passed them";
    if (!order_.batch) return graph.Add(std::move(draft), by_time);
    pb::SortSpec spec = WithRange(pb::SortSpec());
    *spec.mutable_keys() = by_time.order().keys();
    return graph.Add(std::move(draft), spec);
  }

 private:
  template <typename Spec>
  Spec WithRange(Spec spec) const {
    spec.set_offset(range_.offset);
    if (range_.limit) spec.set_limit(*range_.limit);
    return spec;
  }

  std::string DescribeRange() const {
    const std::string limit = range_.limit ? fmt::format("LIMIT {}", *range_.limit) : "";
    return range_.offset == 0 ? limit : fmt::format("{}{}OFFSET {}", limit, limit.empty() ? "" : " ", range_.offset);
  }

  RowOrder order_;
  RowRange range_;
};

}  // namespace

NodePtr MakeSort(NodePtr input, std::vector<SortKey> keys, RowRange range) {
  return std::make_shared<Sort>(std::move(input), RowOrder{.keys = std::move(keys), .batch = true}, range);
}

NodePtr MakeTimeSort(NodePtr input, std::vector<SortKey> keys) {
  return std::make_shared<Sort>(std::move(input), RowOrder{.keys = std::move(keys)}, RowRange());
}

NodePtr MakeLimit(NodePtr input, RowRange range) { return std::make_shared<Sort>(std::move(input), RowOrder(), range); }

std::optional<uint64_t> RowsReadByLimit(const Node& node) {
  const auto* sort = dynamic_cast<const Sort*>(&node);
  return sort != nullptr ? sort->RowsRead() : std::nullopt;
}

}  // namespace millrace::planner
