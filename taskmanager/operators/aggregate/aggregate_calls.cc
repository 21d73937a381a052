#include "taskmanager/operators/aggregate/aggregate_calls.h"

#include <fmt/format.h>

#include "core/error.h"
#include "proto/aggregate_calls.h"
#include "state/keyed_store.h"
#include "taskmanager/operators/aggregate/retracting_extreme.h"

namespace millrace {
namespace {

std::unique_ptr<AggregateFunction> MakeFunction(const pb::AggregateCall& call, bool input_retracts, KeyedStore& store) {
  const std::vector<Type> types = FromProto(call.arg_types());
  if (!KeepsCandidates(call, input_retracts)) return MakeAggregateFunction(call.function(), types, input_retracts);
  return MakeRetractingExtreme(SignatureOf(call).retraction, types[0], store,
                               store.TakeSpec(pb::TABLE_EXTREME_CANDIDATES));
}

bool HasFixedWidth(const Type& type) { return !type.IsNested() && type.layout() != Layout::kBytes; }

// Whether the result is one of the arguments.
bool PicksOneValue(const pb::AggregateCall& call) {
  constexpr std::string_view kNames[] = {"MIN", "MAX", "FIRST_VALUE", "LAST_VALUE", "SINGLE_VALUE"};
  return std::ranges::count(kNames, call.function()) > 0;
}

size_t BytesOfRows(const Column& column, size_t begin, size_t end) {
  size_t bytes = (end - begin) * sizeof(uint64_t);
  if (begin < end && (column.layout() == Layout::kBytes || column.layout() == Layout::kList)) {
    begin = column.offsets()[begin];
    end = column.offsets()[end];
    if (column.layout() == Layout::kBytes) return bytes + end - begin;
  }
  for (size_t child = 0; child < column.child_count(); ++child) bytes += BytesOfRows(column.child(child), begin, end);
  return bytes;
}

}  // namespace

AggregateCalls::AggregateCalls(const Repeated<pb::AggregateCall>& calls, bool input_retracts, KeyedStore& store,
                               Millis ttl)
    : store_(store) {
  for (const pb::AggregateCall& call : calls) {
    layout_.Add(MakeFunction(call, input_retracts, store));
    calls_.push_back({FromProto(call.args()), call.has_filter() ? std::optional(call.filter()) : std::nullopt});
    result_types_.push_back(FromProto(call.result()));
    calls_.back().name = call.identity();
    if (HasFixedWidth(result_types_.back())) continue;
    wide_calls_.push_back(calls_.size() - 1);
    calls_.back().collects = !PicksOneValue(call);
    collects_ |= calls_.back().collects;
  }
  ShareDistinctTables(calls, input_retracts, store, ttl);
}

void AggregateCalls::ShareDistinctTables(const Repeated<pb::AggregateCall>& calls, bool input_retracts,
                                         KeyedStore& store, Millis ttl) {
  for (const std::vector<int>& sharing : GroupDistinctCalls(calls)) {
    Repeated<pb::AggregateCall> alike;
    for (const int call : sharing) *alike.Add() = calls[call];
    distinct_tables_.push_back(std::make_unique<DistinctValues>(alike, input_retracts, store, ttl));
    for (size_t place = 0; place < sharing.size(); ++place) {
      calls_[sharing[place]].distinct = distinct_tables_.back().get();
      calls_[sharing[place]].place_in_distinct = place;
    }
  }
}

void AggregateCalls::Migrate(const ColumnMap& map, ByteReader& in, std::string& out) const {
  if (saved_empty_.empty()) saved_empty_ = layout_.SaveEmpty();
  map.Rearrange(
      in, [](ByteReader& saved, const Type&) { saved.ReadSized(); },
      [&](size_t call) -> std::string_view { return saved_empty_[call]; }, out);
}

size_t AggregateCalls::ResultBytes(Entry& group) const {
  size_t bytes = 0;
  for (const size_t call : wide_calls_) bytes += layout_.ResultBytes(call, group);
  return bytes;
}

size_t AggregateCalls::ArgumentBytes(const ChangeBatch& batch, size_t row) const {
  size_t bytes = 0;
  for (const size_t call : wide_calls_) {
    for (const uint32_t column : calls_[call].args) bytes += BytesOfRows(*batch.columns[column], row, row + 1);
  }
  return bytes;
}

// The values of a group spill, but its result is one value in a column.
void AggregateCalls::CheckResultSizes(std::span<Entry* const> groups) const {
  for (const size_t call : wide_calls_) {
    if (!calls_[call].collects || !layout_.function(call).has_lists()) continue;
    const size_t limit = store_.largest_result_bytes();
    for (Entry* group : groups) {
      if (layout_.ResultBytes(call, *group) <= limit) continue;
      throw Error(Fault::kData,
                  fmt::format("one group's {} has passed {} MiB, the limit for one result under this memory budget",
                              calls_[call].name, limit >> 20),
                  "aggregate fewer rows in one group, or raise millrace.memory.budget: the limit is a sixteenth of it");
    }
  }
}

void AggregateCalls::CheckUnspilledValues(std::span<Entry* const> groups) const {
  const size_t limit = store_.largest_unspilled_bytes();
  for (size_t call = 0; call < calls_.size(); ++call) {
    if (!layout_.function(call).has_lists()) continue;
    for (Entry* group : groups) {
      if (layout_.HeapBytesOfCall(call, *group) <= limit) continue;
      throw Error(Fault::kData,
                  fmt::format("the values of one group's {} in one window have passed {} MiB, the limit under this "
                              "memory budget",
                              calls_[call].name, limit >> 20),
                  "use a shorter window, or raise millrace.memory.budget: the limit is an eighth of it");
    }
  }
}

void AggregateCalls::Update(const ChangeBatch& batch, std::span<Entry* const> groups, std::span<const Step> steps,
                            std::span<Column> running, RowList wanted) {
  for (const auto& table : distinct_tables_) table->Probe(batch, groups);
  const std::vector<std::byte*> values = ValuesOf(groups);
  for (size_t i = 0; i < calls_.size(); ++i) {
    const std::span<const Step> own_steps = StepsOf(calls_[i], batch, steps);
    const std::vector<ColumnPtr> args = batch.Select(calls_[i].args);
    if (wanted.empty()) {
      layout_.function(i).Update(layout_.Of(i, values), own_steps, args, running.empty() ? nullptr : &running[i]);
    } else {
      layout_.function(i).UpdateForSome(layout_.Of(i, values), own_steps, args, wanted, running[i]);
    }
  }
  CheckResultSizes(groups);
}

std::span<const Step> AggregateCalls::StepsOf(const Call& call, const ChangeBatch& batch, std::span<const Step> steps) {
  if (!call.filter && call.distinct == nullptr) return steps;
  call_steps_.assign(steps.begin(), steps.end());
  const std::span<Step> filtered = call_steps_;
  if (call.filter) SkipUnless(*batch.columns[*call.filter], filtered);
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
  CheckResultSizes(groups);
}

}  // namespace millrace
