#include "taskmanager/operators/window/distinct_counts.h"

#include <algorithm>

namespace millrace {
namespace {

int64_t* CountersOf(Entry& entry) { return &entry.As<int64_t>(); }

bool CountsRow(const pb::AggregateCall& call, std::span<const Column> columns, size_t row) {
  if (std::ranges::any_of(call.args(), [&](uint32_t argument) { return columns[argument].IsNull(row); })) return false;
  return !call.has_filter() || (!columns[call.filter()].IsNull(row) && columns[call.filter()].Get<uint8_t>(row) != 0);
}

// What has been read of each key.
EncodedRows ReadParts(const EncodedRows& keys, std::span<const ByteReader> readers) {
  EncodedRows parts;
  for (size_t row = 0; row < keys.size(); ++row) {
    parts.Add(keys[row].substr(0, keys[row].size() - readers[row].rest().size()));
  }
  return parts;
}

}  // namespace

// The retraction of a row that was late leaves a negative count, which must not cancel a row with other FILTER values.
bool DistinctCounts::Suits(const Lane& lane, bool input_retracts) {
  return !lane.shape.sharded_by.empty() && std::ranges::all_of(lane.shape.calls, [&](const pb::AggregateCall& call) {
    return call.function() == "COUNT" && !(input_retracts && call.has_filter());
  });
}

DistinctCounts::DistinctCounts(const Lane& lane, size_t group_columns)
    : lane_(lane),
      group_columns_(group_columns),
      value_columns_(std::max<size_t>(group_columns, std::ranges::max(lane.shape.calls[0].args()) + 1)),
      counters_(lane.shape.calls.size()),
      groups_(counters_),
      values_(counters_) {}

void DistinctCounts::Counters::Save(const std::byte* value, Buffer& out) const {
  out.Append({reinterpret_cast<const char*>(value), size()});
}

void DistinctCounts::Counters::Load(ByteReader& in, std::byte* value) const {
  CopyBytes(in.Read(size()), reinterpret_cast<char*>(value));
}

void DistinctCounts::Apply(const EncodedRows& keys, std::span<const int64_t> rows) {
  std::vector<ByteReader> readers = keys.Readers();
  std::vector<Column> columns = MakeColumns(lane_.types);
  const auto decode = [&](size_t begin, size_t end) {
    for (size_t column = begin; column < end; ++column) DecodeKeyColumn(readers, columns[column]);
  };
  std::vector<Entry*> groups;
  std::vector<Entry*> values;
  decode(0, group_columns_);
  groups_.FindOrAdd(ReadParts(keys, readers), groups);
  decode(group_columns_, value_columns_);
  values_.FindOrAdd(ReadParts(keys, readers), values);
  decode(value_columns_, columns.size());

  for (int call = 0; call < lane_.shape.calls.size(); ++call) {
    for (size_t row = 0; row < keys.size(); ++row) {
      if (!CountsRow(lane_.shape.calls[call], columns, row)) continue;
      int64_t& counted = CountersOf(*values[row])[call];
      const bool was_there = counted > 0;
      counted += rows[row];
      CountersOf(*groups[row])[call] += int{counted > 0} - int{was_there};
    }
  }
  RemoveUncounted(values_, values);
  RemoveUncounted(groups_, groups);
}

// An entry may be listed many times.
void DistinctCounts::RemoveUncounted(EntryMap& map, std::span<Entry* const> entries) const {
  std::vector<Entry*> uncounted;
  for (Entry* entry : entries) {
    const std::span counters(CountersOf(*entry), lane_.shape.calls.size());
    if (entry->mark != kNoRow || std::ranges::any_of(counters, [](int64_t count) { return count != 0; })) continue;
    entry->mark = 0;
    uncounted.push_back(entry);
  }
  for (Entry* entry : uncounted) map.Remove(*entry);
}

std::vector<Column> DistinctCounts::ResultsOf(std::span<Entry* const> groups) const {
  EncodedRows keys;
  for (const Entry* group : groups) keys.Add(PartialGroups::ValuesKeyOf(*group));
  std::vector<Entry*> found;
  groups_.Find(keys, found);
  std::vector<Column> results;
  for (int call = 0; call < lane_.shape.calls.size(); ++call) {
    Column& result = results.emplace_back(FromProto(lane_.shape.calls[call].result()));
    for (Entry* entry : found) result.Append<int64_t>(entry != nullptr ? CountersOf(*entry)[call] : 0);
  }
  return results;
}

}  // namespace millrace
