#include "taskmanager/operators/window/window_results.h"

#include <algorithm>

#include "functions/evaluator.h"

namespace millrace {
namespace {

// The calls over the decoded columns, with a further column for each as its FILTER, which also stands for DISTINCT.
Repeated<pb::AggregateCall> WithOwnFilters(const LaneShape& lane) {
  Repeated<pb::AggregateCall> filtered = lane.calls;
  uint32_t column = lane.columns.size();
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

std::vector<Column> ResultsOf(const AggregateCalls& calls, std::span<Entry* const> groups) {
  std::vector<Column> results = calls.MakeResults();
  calls.layout().AppendResults(groups, results);
  return results;
}

void DecodeKeys(std::span<ByteReader> keys, std::span<const Type> types, ChangeBatch& batch) {
  for (const Type& type : types) {
    Column column(type);
    DecodeKeyColumn(keys, column);
    batch.columns.push_back(Share(std::move(column)));
  }
}

}  // namespace

WindowResults::Folded::Folded(const Lane& lane, KeyedStore& store)
    : calls(WithOwnFilters(lane.shape), false, store, 0ms), groups(calls.layout()) {}

WindowResults::WindowResults(const pb::WindowAggregateSpec& spec, const std::deque<Lane>& lanes,
                             const OperatorContext& context)
    : lanes_(lanes),
      has_start_(spec.has_start()),
      call_count_(spec.calls_size()),
      columns_(WindowClock(spec.window().local(), context.eval.zone), context.output[spec.keys_size() + 2].type) {
  for (size_t lane = 1; lane < lanes.size(); ++lane) folded_.emplace_back(lanes[lane], context.store);
}

void WindowResults::Fold(size_t lane, PartialGroups& values) {
  values.Settle();
  const GroupLayout counts_only;
  EntryMap seen(counts_only);
  ForEachPiece(values.groups(), [&](const std::vector<Entry*>& piece) { FoldPiece(lane, piece, seen); });
}

void WindowResults::FoldPiece(size_t lane, std::span<Entry* const> values, EntryMap& seen) {
  const LaneShape& shape = lanes_[lane].shape;
  Folded& folded = folded_[lane - 1];
  std::vector<ByteReader> readers = KeyReaders(values);
  ChangeBatch rows{.rows = values.size()};
  DecodeKeys(readers, lanes_[0].types, rows);
  EncodedRows keys;
  for (size_t i = 0; i < values.size(); ++i) {
    keys.Add(values[i]->key().substr(0, values[i]->key().size() - readers[i].rest().size()));
  }
  DecodeKeys(readers, std::span(lanes_[lane].types).subspan(rows.columns.size()), rows);
  std::vector<Entry*> groups;
  folded.groups.FindOrAdd(keys, groups);

  std::vector<uint32_t> chosen;
  std::vector<Entry*> owners;
  size_t chosen_bytes = 0;
  const auto apply = [&] {
    ChangeBatch piece = rows.Gather(chosen);
    for (const pb::AggregateCall& call : shape.calls) piece.columns.push_back(RowsThatCount(call, piece, owners, seen));
    folded.calls.Update(piece, owners, std::vector(piece.rows, Step::kAdd), {});
    folded.calls.CheckUnspilledValues(owners);
    chosen.clear();
    owners.clear();
    chosen_bytes = 0;
  };
  for (uint32_t i = 0; i < values.size(); ++i) {
    for (int64_t copies = shape.calls[0].distinct() ? 1 : GroupLayout::RowCount(*values[i]); copies > 0; --copies) {
      if (chosen.size() == kBatchRows || chosen_bytes >= kBatchBytes) apply();
      chosen_bytes += values[i]->key().size();
      chosen.push_back(i);
      owners.push_back(groups[i]);
    }
  }
  apply();
}

void WindowResults::Emit(PartialGroups& groups, Output& out) {
  groups.Settle();
  ForEachPiece(groups.groups(), [&](const std::vector<Entry*>& piece) { EmitPiece(groups, piece, out); });
  for (Folded& folded : folded_) folded.groups.Clear();
}

void WindowResults::EmitPiece(PartialGroups& source, std::span<Entry* const> groups, Output& out) {
  std::vector<ByteReader> readers = KeyReaders(groups);
  ChangeBatch batch{.rows = groups.size()};
  DecodeKeys(readers, lanes_[0].types, batch);
  for (const Entry* group : groups) {
    const auto bounds = ByteReader(PartialGroups::TagOf(*group)).ReadFixed<Bounds>();
    columns_.Add(bounds.start, bounds.end);
  }
  columns_.MoveTo(batch.columns);
  if (has_start_) batch.columns.erase(batch.columns.end() - 3);

  const size_t first_call = batch.columns.size();
  batch.columns.resize(first_call + call_count_);
  const auto place_results = [&](const Lane& lane, std::vector<Column> results) {
    for (size_t i = 0; i < results.size(); ++i) {
      batch.columns[first_call + lane.shape.places[i]] = Share(std::move(results[i]));
    }
  };
  place_results(lanes_[0], ResultsOf(source.calls(), groups));
  EncodedRows keys;
  for (size_t i = 0; !folded_.empty() && i < groups.size(); ++i) keys.Add(groups[i]->key());
  std::vector<Entry*> entries;
  for (size_t lane = 1; lane < lanes_.size(); ++lane) {
    if (HasCounts(lane)) {
      place_results(lanes_[lane], (*counts_)[lane]->ResultsOf(groups));
      continue;
    }
    folded_[lane - 1].groups.FindOrAdd(keys, entries);
    place_results(lanes_[lane], ResultsOf(folded_[lane - 1].calls, entries));
  }
  out.Emit(batch);
}

}  // namespace millrace
