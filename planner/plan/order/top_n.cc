#include "planner/plan/order/top_n.h"

#include <fmt/format.h>

#include "core/settings/query_settings.h"
#include "planner/plan/expr_tools.h"
#include "proto/operators/ordered.pb.h"

namespace millrace::planner {
namespace {

using Spec = pb::TopNSpec;

class TopN : public Node {
 public:
  TopN(NodePtr input, Ranking ranking)
      : Node({input}), ranking_(std::move(ranking)), window_(WindowOf(ranking_.order, *input)) {
    columns_ = input->columns();
    // A window's rows come out when it closes, long after their own time.
    for (PlanColumn& column : columns_) {
      if (window_ && !column.window) column = column.WithoutTime(ranking_.origin);
      // Any other ranking may take a row back after its window has closed.
      if (!window_) column.window.reset();
      column.former.step = 0;
    }
    if (ranking_.rank_column) columns_.push_back({*ranking_.rank_column, Type::BigInt().NotNull()});
    DeriveProperties();
  }

  const Ranking& ranking() const { return ranking_; }

  std::optional<std::string> Fingerprint() const override {
    return fmt::format("{}{} {} {} {}", order().Fingerprint(), Describe(), ranking_.later_row_wins, width(),
                       ranking_.ttl_millis);
  }

  std::vector<Demand> Needs(const Demand& demand) const override {
    Demand needs = demand;
    needs.columns.resize(input()->width());
    needs.AddColumns(order().partition);
    for (const SortKey& key : order().keys) needs.AddColumns({key.column});
    needs.watermarks |= window_.has_value();
    return {needs};
  }

  Rewired Rebuild(std::span<const Rewired> inputs, const Demand& demand) const override {
    Ranking ranking = ranking_;
    ranking.order = order().Rewire(inputs[0]);
    ColumnList positions = inputs[0].positions;
    if (ranking.rank_column) {
      if (!demand.columns.back().used) ranking.rank_column.reset();
      positions.push_back(ranking.rank_column ? inputs[0].node->width() : kNoColumn);
    }
    return {MakeTopN(inputs[0].node, std::move(ranking)), std::move(positions)};
  }

  NodePtr AcceptFilter(ExprList& conditions, const FilterFunction& filter) const override {
    return order().FilterPartitions(*this, conditions, filter);
  }

  bool NeedsUpdateBefore(bool) const override { return true; }

  OperatorId Lower(GraphBuilder& graph, std::span<const OperatorId> inputs, bool update_before) const override {
    OperatorDraft draft =
        order().Draft(*this, window_ ? "WindowTopN" : "TopN", Describe(), graph, inputs[0], update_before);
    draft.state = InputRetracts() ? "every row" : "the rows within the limit";
    draft.state += window_ ? ", until their window ends" : DescribeTtl(ranking_.ttl_millis);
    return graph.Add(std::move(draft), MakeSpec(graph.settings(), update_before));
  }

 private:
  const RowOrder& order() const { return ranking_.order; }
  bool InputRetracts() const { return !input()->properties().AppendOnly(); }
  bool IsRowNumber() const { return ranking_.function == Ranking::Function::kRowNumber; }
  bool KeepsOneRow() const { return IsRowNumber() && ranking_.limit - ranking_.offset == 1; }
  bool UpdatesByRank() const { return KeepsOneRow() || (IsRowNumber() && ranking_.rank_column); }

  void DeriveProperties() {
    if (!order().batch && !window_) {
      properties_.updates = UpdatesByRank() || ranking_.rank_column;
      properties_.deletes = !UpdatesByRank() || InputRetracts();
      properties_.cause = ranking_.origin;
    }
    if (UpdatesByRank()) {
      ColumnList key = order().partition;
      if (!KeepsOneRow()) key.push_back(input()->width());
      properties_.AddKey({std::move(key)});
    }
    // A row that moves to another rank, or to another subtask's partition, may come before it has gone.
    for (const Key& key : input()->properties().keys) {
      const bool stays_in_order = !UpdatesByRank() && key.upsert && ContainsAll(key.columns, order().partition);
      properties_.AddKey({key.columns, stays_in_order || properties_.AppendOnly()});
    }
  }

  Spec MakeSpec(const Settings& settings, bool update_before) const {
    pb::RowOrder sorted;
    order().ToProto(*input(), sorted);
    Spec spec;
    *spec.mutable_partition() = sorted.partition();
    *spec.mutable_keys() = sorted.keys();
    spec.set_later_row_wins(ranking_.later_row_wins);
    spec.set_only_inserts(ranking_.only_inserts);
    spec.set_rank(static_cast<Spec::Rank>(ranking_.function));
    spec.set_offset(ranking_.offset);
    spec.set_limit(ranking_.limit);
    spec.set_updates_by_rank(UpdatesByRank());
    spec.set_input_retracts(InputRetracts());
    spec.set_emit_update_before(update_before);
    if (order().batch) {
      spec.set_emit(Spec::AT_END);
    } else if (window_) {
      spec.set_emit(Spec::AT_WINDOW_END);
      spec.set_window_end(window_->end);
      spec.set_window_is_local(window_->window.local);
    } else {
      spec.set_ttl_millis(ranking_.ttl_millis);
      if (ranking_.may_bundle && settings.Get(setting::kMiniBatchEnabled) &&
          settings.Get(setting::kMiniBatchLatency) > 0ms) {
        spec.set_emit(Spec::EACH_BUNDLE);
        spec.set_bundle_rows(std::max<int64_t>(settings.Get(setting::kMiniBatchSize), 0));
        spec.set_bundle_millis(settings.Get(setting::kMiniBatchLatency).count());
      }
    }
    return spec;
  }

  std::string Describe() const {
    return fmt::format("{} from {} to {}", Spec::Rank_Name(static_cast<Spec::Rank>(ranking_.function)),
                       ranking_.offset + 1, ranking_.limit);
  }

  Ranking ranking_;
  std::optional<WindowBounds> window_;
};

}  // namespace

NodePtr MakeTopN(NodePtr input, Ranking ranking) {
  return std::make_shared<TopN>(std::move(input), std::move(ranking));
}

const Ranking* RankingOf(const Node& node) {
  const auto* top = dynamic_cast<const TopN*>(&node);
  return top != nullptr ? &top->ranking() : nullptr;
}

std::optional<WindowBounds> WindowOf(const RowOrder& order, const Node& input) {
  if (order.batch || !input.properties().AppendOnly()) return std::nullopt;
  return FindWindowBounds(input.columns(), order.partition);
}

}  // namespace millrace::planner
