#include "savepoints/flink/flink_aggregate.h"

#include <fmt/format.h>

#include <algorithm>

#include "functions/typing.h"

namespace millrace::savepoints {
namespace {

size_t FieldsOfAccumulator(const std::string& function, bool retracts) {
  constexpr std::string_view kOneField[] = {"COUNT", "$SUM0", "MIN", "MAX", "FIRST_VALUE", "LAST_VALUE", "COLLECT"};
  if (function == "AVG" || (function == "SUM" && retracts) || (function == "LISTAGG" && !retracts)) return 2;
  if (function == "SUM" || std::ranges::count(kOneField, function) > 0) return 1;
  throw NoMatch{fmt::format("the accumulator of {}{} cannot be read", function, retracts ? " over updates" : "")};
}

void AddDelimiter(Terms& args) {
  if (args.size() == 1) args.push_back(MakeTerm({Term::Kind::kLiteral, ","}));
}

// Flink drops the arguments of a COUNT that cannot be NULL, and a DISTINCT that changes nothing.
TermPtr TermOfOurCall(const pb::AggregateCall& call, const Terms& input) {
  const std::vector<Type> types = FromProto(call.arg_types());
  const bool counts_rows =
      call.function() == "COUNT" && !call.distinct() && std::ranges::none_of(types, &Type::nullable);
  Terms args = counts_rows ? Terms() : TermsAt(input, FromProto(call.args()));
  if (call.function() == "LISTAGG") AddDelimiter(args);
  const bool is_distinct = call.distinct() && call.function() != "MIN" && call.function() != "MAX";
  return MakeCallTerm(DisplayName(call.function()), is_distinct, args,
                      call.has_filter() ? input[call.filter()] : nullptr);
}

// MIN, MAX, FIRST_VALUE and LAST_VALUE keep their result alone, or as a field of a row.
const Json& ResultIn(const Json& accumulator) {
  for (const char* field : {"max", "min", "firstValue", "lastValue", "f0"}) {
    if (accumulator.contains(field)) return accumulator.at(field);
  }
  return accumulator;
}

}  // namespace

FlinkAggregate::FlinkAggregate(std::span<const uint32_t> keys, const Repeated<pb::AggregateCall>& calls,
                               bool input_retracts, const OurNode& ours, const FlinkNode& theirs)
    : theirs_(theirs), retracts_(theirs.spec->at("needRetraction")) {
  const Terms& input = ours.inputs[0].columns;
  Terms our_keys;
  for (const uint32_t key : keys) our_keys.push_back(input[ours.local_keys.empty() ? key : ours.local_keys[key]]);
  const Terms their_keys = TermsAt(theirs.inputs[0].columns, theirs.Columns("grouping"));
  const std::optional<std::vector<size_t>> key_pairs = PairTerms(our_keys, their_keys);
  RequireAlike(key_pairs && our_keys.size() == their_keys.size());
  key_pairs_ = *key_pairs;

  Terms our_calls;
  for (const pb::AggregateCall& call : calls) our_calls.push_back(TermOfOurCall(call, input));
  const std::optional<std::vector<size_t>> call_pairs = PairTerms(our_calls, ReadCalls());
  if (!call_pairs) throw NoMatch{"Flink computes its results by other calls"};
  call_pairs_ = *call_pairs;
  if (input_retracts && !retracts_) throw NoMatch{"Flink does not count the rows of its groups"};
}

Terms FlinkAggregate::ReadCalls() {
  const Terms& input = theirs_.inputs[0].columns;
  std::vector<std::pair<Json, size_t>> distinct_lists;  // With the number of calls on each.
  Terms terms;
  size_t field = 0;
  for (const Json& json : theirs_.spec->at("aggCalls")) {
    Call call{FunctionOf(json), retracts_, field};
    if (theirs_.spec->contains("aggCallNeedRetractions"))
      call.retracts = theirs_.spec->at("aggCallNeedRetractions").at(calls_.size());
    field += FieldsOfAccumulator(call.function, call.retracts);
    const int filter = json.at("filterArg");
    if (json.at("distinct")) {
      auto list = std::ranges::find(distinct_lists, json.at("argList"), &std::pair<Json, size_t>::first);
      if (list == distinct_lists.end()) list = distinct_lists.emplace(list, json.at("argList"), 0);
      call.distinct = list - distinct_lists.begin();
      call.place_in_distinct = list->second++;
    } else if (call.function == "COUNT" && json.at("argList").empty() && filter < 0 && !count_field_) {
      count_field_ = call.field;
    }
    Terms args = TermsAt(input, json.at("argList").get<std::vector<uint32_t>>());
    if (call.function == "LISTAGG") AddDelimiter(args);
    terms.push_back(MakeCallTerm(call.function == "$SUM0" ? "SUM" : call.function, call.distinct.has_value(), args,
                                 filter >= 0 ? input.at(filter) : nullptr));
    calls_.push_back(std::move(call));
  }
  if (retracts_ && !count_field_) count_field_ = field;
  distinct_lists_ = distinct_lists.size();
  return terms;
}

Terms FlinkAggregate::KeyTerms(std::span<const Field> output) const {
  Terms terms;
  for (const size_t key : key_pairs_)
    terms.push_back(MakeLeaf(ResultLeaf(theirs_.id, std::to_string(key)), output[terms.size()].type));
  return terms;
}

Terms FlinkAggregate::ResultTerms(std::span<const Field> results) const {
  Terms terms;
  for (const size_t call : call_pairs_) {
    terms.push_back(
        MakeLeaf(ResultLeaf(theirs_.id, std::to_string(key_pairs_.size() + call)), results[terms.size()].type));
  }
  return terms;
}

// A NULL has a state of its own beside each map, and counts for none of the functions that can be read.
std::set<std::string> FlinkAggregate::MapStates() const {
  std::set<std::string> states;
  for (size_t list = 0; list < distinct_lists_; ++list) {
    states.insert({fmt::format("distinctAcc_{}", list), fmt::format("distinctAcc_{}_null_state", list)});
  }
  for (size_t call = 0; call < calls_.size(); ++call) {
    for (const char* name : {"map", "valueToOrderMap", "orderToValueMap"})
      states.insert(fmt::format("agg{}${}", call, name));
  }
  return states;
}

Json FlinkAggregate::KeysOf(const FlinkEntry& entry) const {
  Json keys = Json::array();
  for (const size_t key : key_pairs_) keys.push_back(entry.key.at(key));
  return keys;
}

Json FlinkAggregate::RowCount(const Json& accumulators) const {
  return count_field_ ? accumulators.at(*count_field_) : Json();
}

void FlinkAggregate::AddSummary(size_t our_call, const CallColumns& columns, const Json& accumulators,
                                Json& row) const {
  using Form = CallColumns::Form;
  const Call& call = calls_[call_pairs_[our_call]];
  const Json& first = accumulators.at(call.field);
  const bool has_count = FieldsOfAccumulator(call.function, call.retracts) == 2;
  if (!columns.IsSummary() || columns.form() == Form::kAverage) row.push_back(nullptr);
  if (columns.form() == Form::kCount || columns.form() == Form::kAverage || columns.form() == Form::kCountedSum)
    row.push_back(first);
  if (columns.form() == Form::kSum) row.push_back(has_count && accumulators.at(call.field + 1) == 0 ? Json() : first);
  if (columns.form() == Form::kOneValue) row.push_back(ResultIn(first));
  // $SUM0 is the sum of values that are never NULL.
  if (columns.fields().size() > 1) row.push_back(has_count ? accumulators.at(call.field + 1) : RowCount(accumulators));
}

std::string FlinkAggregate::DistinctState(size_t our_call) const {
  const std::optional<size_t> list = calls_[call_pairs_[our_call]].distinct;
  if (!list) throw NoMatch{"Flink does not keep the values of one of its calls"};
  return fmt::format("distinctAcc_{}", *list);
}

// Over inserts each call on a list of arguments has a bit, and over updates a count. One number needs no array.
int64_t FlinkAggregate::CopiesOfDistinct(size_t our_call, const Json& value) const {
  const size_t place = calls_[call_pairs_[our_call]].place_in_distinct;
  const auto number = [&](size_t index) { return (value.is_array() ? value.at(index) : value).get<int64_t>(); };
  return retracts_ ? std::max<int64_t>(number(place), 0) : number(place / 64) >> (place % 64) & 1;
}

void FlinkAggregate::ForEachValue(size_t our_call, const std::string& accumulators_state, AddValue add) const {
  const size_t index = call_pairs_[our_call];
  const Call& call = calls_[index];
  const FlinkOperator& saved = *theirs_.saved;
  if (call.distinct) {
    return saved.ForEach(DistinctState(our_call), [&](const FlinkEntry& entry) {
      add(entry, entry.map_key.is_array() ? entry.map_key : Json::array({entry.map_key}),
          CopiesOfDistinct(our_call, entry.value));
    });
  }
  if (call.function == "COLLECT" || (call.retracts && (call.function == "MIN" || call.function == "MAX"))) {
    return saved.ForEach(fmt::format("agg{}$map", index), [&](const FlinkEntry& entry) {
      add(entry, Json::array({entry.map_key}), std::max<int64_t>(entry.value.get<int64_t>(), 0));
    });
  }
  if (call.retracts) return ForEachOrderedValue(index, add);

  // Flink has only the result, as for the MAX of values that only grow. That of LISTAGG follows its delimiter.
  saved.ForEach(accumulators_state, [&](const FlinkEntry& entry) {
    const Json& first = entry.value.at(call.field);
    add(entry,
        call.function == "LISTAGG" ? Json::array({entry.value.at(call.field + 1), first})
                                   : Json::array({ResultIn(first)}),
        1);
  });
}

// FIRST_VALUE and LAST_VALUE over updates have a map from the time at which values came to those values. The entries
// of one group lie together.
void FlinkAggregate::ForEachOrderedValue(size_t call, AddValue add) const {
  Json key;
  std::map<int64_t, std::pair<Json, std::optional<WallTime>>> by_order;
  const auto add_group = [&] {
    const Json none;
    for (const auto& [order, values] : std::exchange(by_order, {})) {
      for (const Json& value : values.first) add({key, none, none, none, values.second}, Json::array({value}), 1);
    }
  };
  theirs_.saved->ForEach(fmt::format("agg{}$orderToValueMap", call), [&](const FlinkEntry& entry) {
    if (entry.key != key) add_group();
    key = entry.key;
    by_order[entry.map_key] = {entry.value, entry.written};
  });
  add_group();
}

}  // namespace millrace::savepoints
