#include "taskmanager/operators/aggregate/aggregate_calls.h"

#include "taskmanager/operators/aggregate/retracting_extreme.h"
#include "taskmanager/operators/stored_rows.h"

namespace millrace {
namespace {

std::unique_ptr<AggregateFunction> MakeFunction(const pb::AggregateCall& call, bool input_retracts, KeyedStore& store,
                                                Millis ttl) {
  const std::vector<Type> types = FromProto(call.arg_types());
  std::vector<ExprPtr> args;
  for (const Type& type : types) args.push_back(MakeColumnRef(args.size(), type));
  const Retraction retraction =
      input_retracts ? ResolveAggregate(call.function(), args).retraction : Retraction::kNative;
  if (retraction == Retraction::kLeast || retraction == Retraction::kGreatest) {
    return MakeRetractingExtreme(
        retraction, types[0], store,
        {.name = "candidates of " + call.identity(), .columns = DescribeColumns(types), .ttl = ttl});
  }
  return MakeAggregateFunction(call.function(), types, input_retracts);
}

}  // namespace

AggregateCalls::AggregateCalls(const Repeated<pb::AggregateCall>& calls, bool input_retracts, KeyedStore& store,
                               Millis ttl) {
  for (const pb::AggregateCall& call : calls) {
    layout_.Add(MakeFunction(call, input_retracts, store, ttl));
    calls_.push_back({FromProto(call.args()), call.has_filter() ? std::optional(call.filter()) : std::nullopt});
    result_types_.push_back(FromProto(call.result()));
    description_.push_back(call.identity());
  }
  ShareDistinctTables(calls, input_retracts, store, ttl);
}

void AggregateCalls::ShareDistinctTables(const Repeated<pb::AggregateCall>& calls, bool input_retracts,
                                         KeyedStore& store, Millis ttl) {
  for (int first = 0; first < calls.size(); ++first) {
    if (!calls[first].distinct() || calls_[first].distinct != nullptr) continue;
    TableSpec spec{.name = "values of " + calls[first].identity(), .ttl = ttl};
    std::vector<Call*> sharing;
    for (int other = first; other < calls.size(); ++other) {
      if (!calls[other].distinct() || calls_[other].args != calls_[first].args) continue;
      calls_[other].place_in_distinct = sharing.size();
      sharing.push_back(&calls_[other]);
      spec.columns.push_back(calls[other].identity());
    }
    distinct_tables_.push_back(
        std::make_unique<DistinctValues>(calls_[first].args, sharing.size(), input_retracts, store, std::move(spec)));
    for (Call* call : sharing) call->distinct = distinct_tables_.back().get();
  }
}

void AggregateCalls::Update(const ChangeBatch& batch, std::span<Entry* const> groups, std::span<const Step> steps,
                            std::span<Column> running) {
  for (const auto& table : distinct_tables_) table->Probe(batch, groups);
  const std::vector<std::byte*> values = ValuesOf(groups);
  for (size_t i = 0; i < calls_.size(); ++i) {
    layout_.function(i).Update(layout_.Of(i, values), StepsOf(calls_[i], batch, steps), batch.Select(calls_[i].args),
                               running.empty() ? nullptr : &running[i]);
  }
}

std::span<const Step> AggregateCalls::StepsOf(const Call& call, const ChangeBatch& batch, std::span<const Step> steps) {
  if (!call.filter && call.distinct == nullptr) return steps;
  call_steps_.assign(steps.begin(), steps.end());
  const std::span<Step> filtered = call_steps_;
  if (call.filter) {
    const Column& condition = *batch.columns[*call.filter];
    const auto* passes = condition.values<uint8_t>();
    static_assert(static_cast<uint8_t>(Step::kSkip) == 0);
    for (size_t row = 0; row < filtered.size(); ++row)
      filtered[row] = Step(static_cast<uint8_t>(steps[row]) * passes[row]);
    for (size_t row = 0; condition.MayHaveNulls() && row < filtered.size(); ++row) {
      if (condition.IsNull(row)) filtered[row] = Step::kSkip;
    }
  }
  if (call.distinct != nullptr) call.distinct->Filter(call.place_in_distinct, filtered);
  for (size_t row = 0; !batch.kinds.empty() && row < filtered.size(); ++row) {
    if (steps[row] == Step::kReset) filtered[row] = Step::kReset;
  }
  return filtered;
}

std::vector<ColumnPtr> AggregateCalls::SavePartials(std::span<Entry* const> groups) const {
  const std::vector<std::byte*> values = ValuesOf(groups);
  std::vector<ColumnPtr> partials;
  for (size_t call = 0; call < calls_.size(); ++call) {
    const Accumulators accumulators = layout_.Of(call, values);
    Column column(Type::Bytes());
    for (size_t group = 0; group < groups.size(); ++group) {
      layout_.function(call).Save(accumulators[group], column.mutable_data());
      column.FinishBytes();
    }
    partials.push_back(Share(std::move(column)));
  }
  return partials;
}

void AggregateCalls::MergePartials(std::span<const ColumnPtr> partials, std::span<Entry* const> groups) {
  const std::vector<std::byte*> values = ValuesOf(groups);
  call_steps_.assign(groups.size(), Step::kAdd);
  for (size_t call = 0; call < calls_.size(); ++call) {
    layout_.function(call).Merge(layout_.Of(call, values), call_steps_, *partials[call]);
  }
}

}  // namespace millrace
