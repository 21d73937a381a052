#include "planner/plan/aggregate/aggregate.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/settings/query_settings.h"
#include "planner/diagnostics.h"
#include "planner/plan/graph_builder.h"
#include "planner/plan/window/window.h"
#include "proto/convert.h"
#include "proto/operators/aggregate.pb.h"

namespace millrace::planner {
namespace {

using Spec = pb::GroupAggregateSpec;

constexpr int64_t kBatchBundleRows = 100'000;
constexpr int64_t kBatchBundleMillis = 60'000;

class Aggregate : public Node {
 public:
  Aggregate(NodePtr input, Aggregation aggregation, std::vector<std::string> key_names)
      : Node({input}), aggregation_(std::move(aggregation)), key_names_(std::move(key_names)) {
    for (size_t i = 0; i < key_count(); ++i) {
      // A group changes only when one of its rows comes, and a bundle is emitted before the watermark moves on.
      const PlanColumn& key = input->columns()[aggregation_.keys[i]];
      columns_.push_back(key.WithoutTime(aggregation_.origin, key.EventTimeStep()));
      columns_.back().name = key_names_[i];
    }
    for (const AggregateCall& call : aggregation_.calls) columns_.push_back(call.ResultColumn(*input));
    // With a TTL, an unchanged result is sent again to keep it alive downstream.
    properties_.updates = !aggregation_.batch && (!aggregation_.calls.empty() || aggregation_.ttl_millis > 0);
    properties_.deletes = InputRetracts();
    properties_.cause = properties_.updates ? aggregation_.origin : input->properties().cause;
    properties_.AddKey({FirstColumns(key_count())});
  }

  const Aggregation& aggregation() const { return aggregation_; }

  std::optional<std::string> Fingerprint() const override {
    std::string text = planner::Fingerprint(aggregation_.keys) + std::to_string(aggregation_.ttl_millis);
    for (const AggregateCall& call : aggregation_.calls) text += call.Fingerprint();
    for (const int32_t set : aggregation_.empty_sets) text += fmt::format("set {};", set);
    for (const ExprPtr& condition : aggregation_.empty_sets_conditions) text += planner::Fingerprint(condition);
    return text;
  }

  std::vector<Demand> Needs(const Demand& demand) const override {
    Demand needs = NothingOf(0, demand);
    needs.AddColumns(aggregation_.keys);
    for (const uint32_t column : demand.UsedColumns()) {
      if (column >= key_count()) needs.AddColumns(aggregation_.calls[column - key_count()].ColumnsRead());
    }
    return {needs};
  }

  Rewired Rebuild(std::span<const Rewired> inputs, const Demand& demand) const override {
    Demand kept = demand;
    kept.AddColumns(FirstColumns(key_count()));
    Aggregation aggregation = aggregation_;
    aggregation.keys = inputs[0].Map(aggregation_.keys);
    aggregation.calls.clear();
    for (const uint32_t column : kept.UsedColumns()) {
      if (column >= key_count())
        aggregation.calls.push_back(aggregation_.calls[column - key_count()].Rewire(inputs[0]));
    }
    return {std::make_shared<Aggregate>(inputs[0].node, std::move(aggregation), key_names_), kept.Positions()};
  }

  NodePtr AcceptFilter(ExprList& conditions, const FilterFunction& filter) const override {
    const ExprList offered = conditions;
    NodePtr filtered = PushFilterOnColumns(aggregation_.keys, conditions, filter);
    if (!filtered || aggregation_.empty_sets.empty()) return filtered;
    Aggregation aggregation = aggregation_;
    for (const ExprPtr& condition : offered) {
      if (std::ranges::count(conditions, condition) == 0) aggregation.empty_sets_conditions.push_back(condition);
    }
    return std::make_shared<Aggregate>(filtered->input(), std::move(aggregation), key_names_);
  }

  bool NeedsUpdateBefore(bool) const override { return true; }

  void CheckInputChanges() const override {
    for (const AggregateCall& call : aggregation_.calls) {
      if (!InputRetracts() || call.retraction != Retraction::kUnsupported) continue;
      Reject(call.where,
             fmt::format("{} has no Retract, which it needs for the updates of {}", DisplayName(call.function),
                         input()->properties().cause.clause),
             "give the function a Retract that undoes Accumulate, or in Java and Python a `retract`");
    }
  }

  OperatorId Lower(GraphBuilder& graph, std::span<const OperatorId> inputs, bool update_before) const override {
    const ColumnList output_keys = FirstColumns(key_count());
    OperatorDraft draft = DraftOf(*this, "Aggregate", Describe(), update_before);
    draft.version_1_name = ListNames(columns_, output_keys);
    draft.state = "the accumulators of each group" + DescribeTtl(aggregation_.ttl_millis);
    draft.parallelism = graph.ParallelismFor(aggregation_.keys);
    draft.inputs = {{.from = inputs[0], .keys = aggregation_.keys}};
    draft.hashed_by = output_keys;
    draft.merges_partials = MergesPartials(aggregation_.calls, *input());
    return graph.Add(std::move(draft), MakeSpec(graph.settings(), update_before));
  }

 private:
  size_t key_count() const { return aggregation_.keys.size(); }
  bool InputRetracts() const { return !input()->properties().AppendOnly(); }

  Spec MakeSpec(const Settings& settings, bool update_before) const {
    Spec spec;
    spec.mutable_keys()->Assign(aggregation_.keys.begin(), aggregation_.keys.end());
    for (const AggregateCall& call : aggregation_.calls) call.ToProto(*input(), *spec.add_calls());
    spec.set_input_retracts(InputRetracts());
    spec.set_emit_update_before(update_before);
    spec.set_ttl_millis(aggregation_.ttl_millis);
    spec.mutable_empty_sets()->Assign(aggregation_.empty_sets.begin(), aggregation_.empty_sets.end());
    if (const ExprPtr condition = Conjunction(aggregation_.empty_sets_conditions)) {
      *spec.mutable_empty_sets_condition() = millrace::ToProto(*condition);
    }
    if (aggregation_.batch) {
      spec.set_emit(Spec::AT_END);
      spec.set_bundle_rows(kBatchBundleRows);
      spec.set_bundle_millis(kBatchBundleMillis);
    } else if (settings.Get(setting::kMiniBatchEnabled)) {
      const int64_t rows = settings.Get(setting::kMiniBatchSize);
      const int64_t millis = settings.Get(setting::kMiniBatchLatency).count();
      if (rows <= 0 || millis <= 0) {
        throw Error(Fault::kQuery, "mini-batch is enabled without a size and a latency above zero",
                    "SET 'table.exec.mini-batch.size' = '5000' and 'table.exec.mini-batch.allow-latency' = '1 s'");
      }
      spec.set_emit(Spec::EACH_BUNDLE);
      spec.set_bundle_rows(rows);
      spec.set_bundle_millis(millis);
    }
    return spec;
  }

  std::string Describe() const {
    std::string calls;
    for (const AggregateCall& call : aggregation_.calls) calls += (calls.empty() ? ": " : ", ") + call.identity;
    return fmt::format("by ({}){}", ListNames(columns_, FirstColumns(key_count())), calls);
  }

  Aggregation aggregation_;
  std::vector<std::string>
      key_names_;  // As first bound, since the operator's version 1 id must not depend on the passes.
};

}  // namespace

NodePtr MakeAggregate(NodePtr input, Aggregation aggregation) {
  if (const std::optional<WindowBounds> bounds = FindWindowBounds(input->columns(), aggregation.keys)) {
    return MakeWindowAggregate(std::move(input), aggregation, *bounds);
  }
  return MakeGroupAggregate(std::move(input), std::move(aggregation));
}

NodePtr MakeGroupAggregate(NodePtr input, Aggregation aggregation) {
  std::vector<std::string> key_names;
  for (const uint32_t key : aggregation.keys) key_names.push_back(input->columns()[key].name);
  return std::make_shared<Aggregate>(std::move(input), std::move(aggregation), std::move(key_names));
}

const Aggregation* AggregationOf(const Node& node) {
  const auto* aggregate = dynamic_cast<const Aggregate*>(&node);
  return aggregate != nullptr ? &aggregate->aggregation() : nullptr;
}

bool MergesPartials(std::span<const AggregateCall> calls, const Node& input) {
  return std::ranges::all_of(calls, [&](const AggregateCall& call) {
    return call.mergeable && (input.properties().AppendOnly() || call.retraction == Retraction::kNative);
  });
}

AggregateCall CallOf(const AggregateSignature& signature, SourceSpan where) {
  return {.function = signature.name,
          .result = signature.result,
          .retraction = signature.retraction,
          .mergeable = signature.mergeable,
          .where = where};
}

PlanColumn AggregateCall::ResultColumn(const Node& input) const {
  PlanColumn column{identity, result};
  if (!args.empty()) column.time_lost = input.columns()[args[0]].WithoutTime({where, function}).time_lost;
  return column;
}

ColumnList AggregateCall::ColumnsRead() const {
  ColumnList columns = args;
  if (filter) columns.push_back(*filter);
  return columns;
}

AggregateCall AggregateCall::Rewire(const Rewired& input) const {
  AggregateCall call = *this;
  call.args = input.Map(args);
  if (filter) call.filter = input.positions[*filter];
  return call;
}

std::string AggregateCall::Fingerprint() const {
  return fmt::format("{}{}{},{};", function, planner::Fingerprint(args), distinct, filter.value_or(kNoColumn));
}

void AggregateCall::ToProto(const Node& input, pb::AggregateCall& out) const {
  out.set_function(function);
  for (const uint32_t arg : args) {
    out.add_args(arg);
    *out.add_arg_types() = millrace::ToProto(input.columns()[arg].type);
  }
  *out.mutable_result() = millrace::ToProto(result);
  out.set_distinct(distinct);
  if (filter) out.set_filter(*filter);
  out.set_identity(identity);
  if (distinct) out.set_arguments(ListNames(input.columns(), args));
}

}  // namespace millrace::planner
