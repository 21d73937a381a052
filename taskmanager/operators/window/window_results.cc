#include "taskmanager/operators/window/window_results.h"

#include <algorithm>

#include "functions/evaluator.h"

namespace millrace {
namespace {

// The calls over the decoded columns, with a further column for each as its FILTER, which also stands for DISTINCT.
Repeated<pb::AggregateCall> WithOwnFilters(const WindowCalls& calls) {
  Repeated<pb::AggregateCall> filtered = calls.by_value;
  uint32_t column = calls.columns.size();
  for (pb::AggregateCall& call : filtered) {
    call.set_distinct(false);
    call.set_filter(column++);
  }
  return filtered;
}

template <typename Visit>
void ForEachPiece(std::span<Entry* const> groups, Visit visit) {
  std::vector<Entry*> piece;
  for (Entry* group : groups) {
    if (GroupLayout::RowCount(*group) > 0) piece.push_back(group);
    if (piece.size() == kBatchRows) visit(std::exchange(piece, {}));
  }
  if (!piece.empty()) visit(piece);
}

std::vector<ByteReader> KeyReaders(std::span<Entry* const> groups) {
  std::vector<ByteReader> readers;
  readers.reserve(groups.size());
  for (const Entry* group : groups) readers.emplace_back(PartialGroups::ValuesKeyOf(*group));
  return readers;
}

// Which rows pass the call's FILTER, and for DISTINCT are the first of their group with their values.
ColumnPtr RowsThatCount(const pb::AggregateCall& call, const ChangeBatch& rows, std::span<Entry* const> groups,
                        EntryMap& seen) {
  Column counts(Type::Boolean());
  auto* passes = counts.Extend<uint8_t>(rows.rows);
  const Column* filter = call.has_filter() ? rows.columns[call.filter()].get() : nullptr;
  for (size_t row = 0; row < rows.rows; ++row) {
    passes[row] = filter == nullptr || (!filter->IsNull(row) && filter->Get<uint8_t>(row) != 0);
  }
  if (!call.distinct()) return Share(std::move(counts));
  EncodedRows values;
  EncodeKeys(rows.Select(FromProto(call.args())), rows.rows, values);
  EncodedRows keys;
  for (size_t row = 0; row < rows.rows; ++row) {
    const void* owner[] = {&call, groups[row]};
    keys.Add({reinterpret_cast<const char*>(owner), sizeof(owner)}, values[row]);
  }
  std::vector<Entry*> entries;
  seen.FindOrAdd(keys, entries);
  for (size_t row = 0; row < rows.rows; ++row) passes[row] = passes[row] && ++GroupLayout::RowCount(*entries[row]) == 1;
  return Share(std::move(counts));
}

}  // namespace

WindowResults::WindowResults(const pb::WindowAggregateSpec& spec, const WindowCalls& calls,
                             const OperatorContext& context)
    : calls_(calls),
      has_start_(spec.has_start()),
      columns_(WindowClock(spec.window().local(), context.eval.zone), context.output[spec.keys_size() + 2].type),
      folded_(calls, spec.input_retracts(), context.store),
      value_calls_(WithOwnFilters(calls), false, context.store, 0),
      value_groups_(value_calls_.layout()) {}

void WindowResults::Emit(PartialGroups& merged, Output& out) {
  merged.Settle();
  if (calls_.by_value.empty()) return EmitGroups(merged, out);
  const GroupLayout counts_only;
  EntryMap seen(counts_only);
  ForEachPiece(merged.groups(), [&](const std::vector<Entry*>& parts) { FoldValues(merged, parts, seen); });
  EmitGroups(folded_, out);
  folded_.Clear();
  value_groups_.Clear();
}

ChangeBatch WindowResults::DecodeKeys(std::span<ByteReader> keys, size_t first, size_t count) const {
  ChangeBatch batch{.rows = keys.size()};
  for (const Type& type : std::span(calls_.types).subspan(first, count)) {
    Column column(type);
    DecodeKeyColumn(keys, column);
    batch.columns.push_back(Share(std::move(column)));
  }
  return batch;
}

void WindowResults::FoldValues(PartialGroups& merged, std::span<Entry* const> parts, EntryMap& seen) {
  std::vector<ByteReader> readers = KeyReaders(parts);
  ChangeBatch rows = DecodeKeys(readers, 0, calls_.key_count);
  EncodedRows keys;
  Column counts(Type::BigInt());
  for (size_t i = 0; i < parts.size(); ++i) {
    keys.Add(parts[i]->key().substr(0, parts[i]->key().size() - readers[i].rest().size()));
    counts.Append<int64_t>(GroupLayout::RowCount(*parts[i]));
  }
  ChangeBatch partials{merged.calls().SavePartials(parts), parts.size()};
  partials.columns.insert(partials.columns.begin(), Share(std::move(counts)));
  folded_.AddRows(partials, keys, 0);

  for (ColumnPtr& column : DecodeKeys(readers, calls_.key_count, calls_.types.size() - calls_.key_count).columns) {
    rows.columns.push_back(std::move(column));
  }
  std::vector<Entry*> groups;
  value_groups_.FindOrAdd(keys, groups);
  const bool counts_copies = std::any_of(calls_.by_value.begin(), calls_.by_value.end(),
                                         [](const pb::AggregateCall& call) { return !call.distinct(); });
  std::vector<uint32_t> copies;
  for (uint32_t i = 0; i < parts.size(); ++i) {
    copies.insert(copies.end(), counts_copies ? GroupLayout::RowCount(*parts[i]) : 1, i);
  }
  for (size_t begin = 0; begin < copies.size(); begin += kBatchRows) {
    const RowList chosen = RowList(copies).subspan(begin, std::min(kBatchRows, copies.size() - begin));
    ChangeBatch piece = rows.Gather(chosen);
    std::vector<Entry*> owners;
    for (const uint32_t row : chosen) owners.push_back(groups[row]);
    for (const pb::AggregateCall& call : calls_.by_value)
      piece.columns.push_back(RowsThatCount(call, piece, owners, seen));
    value_calls_.Update(piece, owners, std::vector(piece.rows, Step::kAdd), {});
  }
}

void WindowResults::EmitGroups(PartialGroups& source, Output& out) {
  ForEachPiece(source.groups(), [&](const std::vector<Entry*>& groups) {
    std::vector<ByteReader> readers = KeyReaders(groups);
    ChangeBatch batch = DecodeKeys(readers, 0, calls_.key_count);
    for (const Entry* group : groups) {
      const auto bounds = ByteReader(PartialGroups::TagOf(*group)).ReadFixed<Bounds>();
      columns_.Add(bounds.start, bounds.end);
    }
    columns_.MoveTo(batch.columns);
    if (has_start_) batch.columns.erase(batch.columns.end() - 3);

    std::vector<Column> merged = source.calls().MakeResults();
    source.calls().layout().AppendResults(groups, merged);
    std::vector<Column> by_value = value_calls_.MakeResults();
    if (!by_value.empty()) {
      EncodedRows keys;
      for (const Entry* group : groups) keys.Add(group->key());
      std::vector<Entry*> entries;
      value_groups_.FindOrAdd(keys, entries);
      value_calls_.layout().AppendResults(entries, by_value);
    }
    auto next_merged = merged.begin();
    auto next_by_value = by_value.begin();
    for (const bool goes_by_value : calls_.goes_by_value) {
      batch.columns.push_back(Share(std::move(*(goes_by_value ? next_by_value : next_merged)++)));
    }
    out.Emit(batch);
  });
}

}  // namespace millrace
