#include "planner/plan/order/over.h"

#include <fmt/format.h>

#include <algorithm>

#include "planner/diagnostics.h"
#include "planner/plan/expr_tools.h"
#include "proto/operators/ordered.pb.h"

namespace millrace::planner {
namespace {

using Clock = RowOrder::Clock;
using Kind = OverFunction::Kind;

void ToProto(const FrameBound& bound, pb::OverSpec::Bound& out) {
  if (bound.kind == FrameBound::Kind::kRows) out.set_rows_ahead(bound.rows_ahead);
  if (bound.kind == FrameBound::Kind::kValue) out.set_column(bound.column);
  if (bound.kind == FrameBound::Kind::kPeers) out.set_peers(true);
}

class Over : public Node {
 public:
  Over(NodePtr input, OverWindow window)
      : Node({input}), window_(std::move(window)), clock_(window_.order.ClockOver(*input)) {
    // A stream has no end to wait for, so what depends on all that follows is corrected as rows come.
    if (clock_ != Clock::kAtEnd && DependsOnTheEnd()) clock_ = Clock::kNone;
    const bool keeps_time = clock_ != Clock::kNone && !std::ranges::any_of(window_.functions, IsLead);
    for (const PlanColumn& column : input->columns())
      columns_.push_back(keeps_time ? column : column.WithoutTime(window_.origin));
    for (const OverFunction& function : window_.functions)
      columns_.push_back({function.call.identity, function.call.result});

    if (clock_ == Clock::kNone) {
      properties_ = {.updates = true, .deletes = !input->properties().AppendOnly(), .cause = window_.origin};
    }
    if (window_.first_rows == 1) properties_.AddKey({window_.order.partition});
    for (const Key& key : input->properties().keys) {
      const bool stays_in_order = input->properties().AppendOnly() || ContainsAll(key.columns, window_.order.partition);
      properties_.AddKey({key.columns, key.upsert && stays_in_order});
    }
  }

  const OverWindow& window() const { return window_; }

  std::optional<std::string> Fingerprint() const override {
    std::string text =
        fmt::format("{} {} {}", window_.order.Fingerprint(), window_.first_rows.value_or(0), window_.ttl_millis);
    for (const FrameBound& bound : {window_.start, window_.end}) {
      text += fmt::format(" {},{},{}", static_cast<int>(bound.kind), bound.rows_ahead, bound.column);
    }
    for (const OverFunction& function : window_.functions)
      text += function.call.Fingerprint() + std::to_string(function.number);
    return text;
  }

  std::vector<Demand> Needs(const Demand& demand) const override {
    Demand needs = demand;
    needs.columns.resize(input()->width());
    if (!IsNeeded(demand)) return {needs};
    window_.order.AddTo(needs, *input());
    for (const FrameBound& bound : {window_.start, window_.end}) {
      if (bound.kind == FrameBound::Kind::kValue) needs.AddColumns({bound.column});
    }
    for (size_t i = 0; i < window_.functions.size(); ++i) {
      if (demand.columns[input()->width() + i].used) needs.AddColumns(window_.functions[i].call.ColumnsRead());
    }
    return {needs};
  }

  Rewired Rebuild(std::span<const Rewired> inputs, const Demand& demand) const override {
    OverWindow window = window_;
    window.functions.clear();
    ColumnList positions = inputs[0].positions;
    for (const OverFunction& function : window_.functions) {
      const bool used = demand.columns[positions.size()].used;
      positions.push_back(used ? inputs[0].node->width() + window.functions.size() : kNoColumn);
      if (used) window.functions.push_back({function.kind, function.call.Rewire(inputs[0]), function.number});
    }
    if (!IsNeeded(demand)) return {inputs[0].node, std::move(positions)};
    window.order = window_.order.Rewire(inputs[0]);
    for (FrameBound* bound : {&window.start, &window.end}) {
      if (bound->kind == FrameBound::Kind::kValue) bound->column = inputs[0].positions[bound->column];
    }
    return {MakeOver(inputs[0].node, std::move(window)), std::move(positions)};
  }

  NodePtr AcceptFilter(ExprList& conditions, const FilterFunction& filter) const override {
    return window_.order.FilterPartitions(*this, conditions, filter);
  }

  bool NeedsUpdateBefore(bool) const override { return true; }

  OperatorId Lower(GraphBuilder& graph, std::span<const OperatorId> inputs, bool update_before) const override {
    std::string detail = window_.first_rows ? fmt::format("the first {}", *window_.first_rows) : "";
    for (const OverFunction& function : window_.functions)
      detail += (detail.empty() ? "" : ", ") + function.call.identity;
    OperatorDraft draft = window_.order.Draft(*this, "Over", detail, graph, inputs[0], update_before);
    draft.state =
        clock_ == Clock::kNone || clock_ == Clock::kAtEnd ? "every row" : "the rows of each partition's frame";
    if (clock_ != Clock::kAtEnd) draft.state += IsInTime() ? ", until time has passed them" : DescribeTtl(Ttl());
    return graph.Add(std::move(draft), MakeSpec(update_before));
  }

 private:
  static bool IsLead(const OverFunction& function) { return function.kind == Kind::kNeighbour && function.number > 0; }

  // A row that waits for its LEAD has not been emitted, and would be lost if it expired.
  int64_t Ttl() const {
    const bool holds_rows_back = clock_ != Clock::kNone && std::ranges::any_of(window_.functions, IsLead);
    return holds_rows_back ? 0 : window_.ttl_millis;
  }

  bool DependsOnTheEnd() const {
    return std::ranges::any_of(window_.functions, [&](const OverFunction& function) {
      if (function.HasOffsetColumn()) return true;
      return function.kind == Kind::kAggregate ? window_.looks_ahead
                                               : function.kind >= Kind::kPercentRank && function.kind <= Kind::kNtile;
    });
  }

  // Whether a partition needs nothing of the rows that lie before its frame in time.
  bool IsInTime() const {
    const auto is_aggregate = [](const OverFunction& function) { return function.kind == Kind::kAggregate; };
    return window_.range_millis > 0 && clock_ <= Clock::kEventTime &&
           std::ranges::all_of(window_.functions, is_aggregate);
  }

  bool IsNeeded(const Demand& demand) const {
    return window_.first_rows || std::ranges::any_of(std::span(demand.columns).subspan(input()->width()), &Usage::used);
  }

  // As in Flink's batch mode, a sum of floats is formed afresh for each frame, since taking back a value rounds.
  bool Recomputes() const {
    bool wanted = false;
    bool has_distinct = false;
    for (const OverFunction& function : window_.functions) {
      if (function.kind != Kind::kAggregate) continue;
      const bool rounds =
          window_.order.batch && function.call.result.IsFloating() && function.call.retraction == Retraction::kNative;
      wanted |= rounds || function.call.retraction == Retraction::kUnsupported;
      has_distinct |= function.call.distinct;
    }
    const bool must_retract =
        has_distinct && (window_.start.kind != FrameBound::Kind::kUnbounded || clock_ == Clock::kNone);
    for (const OverFunction& function : window_.functions) {
      if (must_retract && function.kind == Kind::kAggregate && function.call.retraction == Retraction::kUnsupported) {
        RefuseUnsupported(function.call.where, function.call.function + " beside DISTINCT in this window",
                          "the function cannot take back a row");
      }
    }
    return wanted && !has_distinct;
  }

  pb::OverSpec MakeSpec(bool update_before) const {
    pb::OverSpec spec;
    window_.order.ToProto(*input(), *spec.mutable_order());
    spec.mutable_order()->set_clock(static_cast<pb::RowOrder::Clock>(clock_));
    for (const auto& [kind, call, number] : window_.functions) {
      pb::OverSpec::Function& function = *spec.add_functions();
      function.set_kind(static_cast<pb::OverSpec::Function::Kind>(kind));
      function.set_number(number);
      if (kind == Kind::kAggregate) call.ToProto(*input(), *spec.add_calls());
      if (kind == Kind::kNeighbour) function.set_value(call.args[0]);
      if (kind == Kind::kNeighbour && call.args.size() > 1) function.set_fallback(call.args[1]);
      if (kind == Kind::kNeighbour && call.args.size() > 2) function.set_offset(call.args[2]);
    }
    if (window_.start.kind != FrameBound::Kind::kUnbounded) planner::ToProto(window_.start, *spec.mutable_start());
    if (window_.end.kind != FrameBound::Kind::kUnbounded) planner::ToProto(window_.end, *spec.mutable_end());
    // A row does not wait for those that may yet come in the same millisecond of processing time.
    if (clock_ == Clock::kArrival && !spec.end().has_rows_ahead()) spec.mutable_end()->set_rows_ahead(0);
    spec.mutable_order()->set_keeps_late_rows(spec.has_start());
    spec.set_recomputes(Recomputes());
    if (window_.first_rows) spec.set_first_rows(*window_.first_rows);
    if (IsInTime()) {
      spec.set_range_millis(window_.range_millis);
    } else {
      spec.set_ttl_millis(Ttl());
    }
    spec.set_emit_update_before(update_before);
    return spec;
  }

  OverWindow window_;
  Clock clock_;
};

}  // namespace

NodePtr MakeOver(NodePtr input, OverWindow window) {
  return std::make_shared<Over>(std::move(input), std::move(window));
}

const OverWindow* OverWindowOf(const Node& node) {
  const auto* over = dynamic_cast<const Over*>(&node);
  return over != nullptr ? &over->window() : nullptr;
}

}  // namespace millrace::planner
