#include "taskmanager/operators/aggregate/kept_groups.h"

#include "functions/evaluator.h"
#include "proto/convert.h"
#include "state/keyed_store.h"

namespace millrace {
namespace {

// A row for each empty set that passes the condition: NULL for each key but the last, which is the set's number.
ChangeBatch KeysOfEmptySets(const pb::GroupAggregateSpec& spec, const OperatorContext& context) {
  std::vector<Column> columns = MakeColumns(TypesOf(std::span(context.output).first(spec.keys_size())));
  for (const int32_t set : spec.empty_sets()) {
    for (Column& key : std::span(columns).first(columns.size() - 1)) key.AppendNull();
    columns.back().Append<int32_t>(set);
  }
  ChangeBatch keys = TakeBatch(columns, spec.empty_sets_size());
  if (!spec.has_empty_sets_condition()) return keys;
  Evaluator condition(std::vector{FromProto(spec.empty_sets_condition())}, context.eval);
  return keys.Gather(TrueRows(*condition.Evaluate(keys)[0]));
}

}  // namespace

EncodedRows KeysOfKeptGroups(const pb::GroupAggregateSpec& spec, const OperatorContext& context) {
  if (!spec.keeps_empty_group() && spec.emit() != pb::GroupAggregateSpec::AT_END) return {};
  const ChangeBatch keys = spec.keys().empty() ? ChangeBatch{.rows = 1} : KeysOfEmptySets(spec, context);
  EncodedRows all;
  EncodeKeys(keys.columns, keys.rows, all);
  const KeyGroupRange range = context.store.range();
  EncodedRows owned;
  for (size_t row = 0; row < all.size(); ++row) {
    const KeyGroup group = context.store.key_groups().OfHash(HashBytes(all[row]));
    if (range.begin <= group && group < range.end) owned.Add(all[row]);
  }
  return owned;
}

}  // namespace millrace
