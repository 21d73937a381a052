#include <fmt/core.h>

#include "planner/diagnostics.h"
#include "planner/plan/basic_nodes.h"
#include "planner/plan/graph_builder.h"
#include "proto/operators/basic.pb.h"

namespace millrace::planner {
namespace {

class Sort : public Node {
 public:
  Sort(NodePtr input, std::vector<SortKey> keys, RowRange range, SourceSpan where)
      : Node({input}), keys_(std::move(keys)), range_(range), where_(where) {
    columns_ = keys_.empty() ? input->columns() : PlainColumns(FieldsOf(input->columns()));
    properties_ = input->properties();
  }

  std::optional<std::string> Fingerprint() const override {
    ColumnList columns;
    for (const SortKey& key : keys_) columns.push_back(key.column);
    return planner::Fingerprint(columns) + Describe();
  }

  std::vector<Demand> Needs(const Demand& demand) const override {
    Demand needs = demand;
    for (const SortKey& key : keys_) needs.AddColumns({key.column});
    return {needs};
  }

  Rewired Rebuild(std::span<const Rewired> inputs, const Demand&) const override {
    std::vector<SortKey> keys = keys_;
    for (SortKey& key : keys) key.column = inputs[0].positions[key.column];
    return {MakeSort(inputs[0].node, std::move(keys), range_, where_), inputs[0].positions};
  }

  bool NeedsUpdateBefore(bool) const override { return true; }

  OperatorId Lower(GraphBuilder& graph, std::span<const OperatorId> inputs, bool) const override {
    if (!properties_.AppendOnly()) {
      RefuseUnsupported(where_, "LIMIT over the updates of " + properties_.cause.clause,
                        "for bounded input, SET 'execution.runtime-mode' = 'batch'");
    }
    OperatorDraft draft = DraftOf(*this, keys_.empty() ? "Limit" : "Sort", Describe(), false);
    draft.state = keys_.empty() ? "a count of rows" : "the rows, until the input ends";
    draft.inputs = {{inputs[0]}};
    if (keys_.empty()) return graph.Add(std::move(draft), WithRange(pb::LimitSpec()));
    pb::SortSpec spec = WithRange(pb::SortSpec());
    for (const SortKey& key : keys_) {
      pb::SortKey& added = *spec.add_keys();
      added.set_column(key.column);
      added.set_descending(key.order.descending);
      added.set_nulls_last(key.order.nulls_last);
    }
    return graph.Add(std::move(draft), spec);
  }

 private:
  template <typename Spec>
  Spec WithRange(Spec spec) const {
    spec.set_offset(range_.offset);
    if (range_.limit) spec.set_limit(*range_.limit);
    return spec;
  }

  std::string Describe() const {
    std::string text;
    for (const auto& [column, order] : keys_) {
      text += (text.empty() ? "by " : ", ") + columns_[column].name + (order.descending ? " DESC" : "");
      if (order.nulls_last != order.descending) text += order.nulls_last ? " NULLS LAST" : " NULLS FIRST";
    }
    if (range_.limit) text += fmt::format("{}{}", keys_.empty() ? "" : " LIMIT ", *range_.limit);
    return range_.offset == 0 ? text : fmt::format("{} OFFSET {}", text, range_.offset);
  }

  std::vector<SortKey> keys_;
  RowRange range_;
  SourceSpan where_;
};

}  // namespace

NodePtr MakeSort(NodePtr input, std::vector<SortKey> keys, RowRange range, SourceSpan where) {
  return std::make_shared<Sort>(std::move(input), std::move(keys), range, where);
}

}  // namespace millrace::planner
