#include "taskmanager/operators/aggregate/distinct_values.h"

#include <algorithm>

#include "state/keyed_store.h"

namespace millrace {
namespace {

void MigrateCounts(const ColumnMap& map, std::string&, std::string& value) {
  ByteReader in(value);
  std::string migrated;
  map.Rearrange(
      in, [](ByteReader& counts, const Type&) { counts.ReadVarint(); },
      [](size_t) { return std::string_view("\0", 1); }, migrated);
  value = std::move(migrated);
}

}  // namespace

void SkipUnless(const Column& condition, std::span<Step> steps) {
  const auto* passes = condition.values<uint8_t>();
  static_assert(static_cast<uint8_t>(Step::kSkip) == 0);
  for (size_t row = 0; row < steps.size(); ++row) steps[row] = Step(static_cast<uint8_t>(steps[row]) * passes[row]);
  for (size_t row = 0; condition.MayHaveNulls() && row < steps.size(); ++row) {
    if (condition.IsNull(row)) steps[row] = Step::kSkip;
  }
}

void DistinctValues::Counts::Create(std::byte* value) const { std::memset(value, 0, size()); }

void DistinctValues::Counts::Save(const std::byte* value, Buffer& out) const {
  for (size_t call = 0; call < calls_; ++call) out.AppendVarint(reinterpret_cast<const uint64_t*>(value)[call]);
}

void DistinctValues::Counts::Load(ByteReader& in, std::byte* value) const {
  for (uint64_t& count : Of(value)) count = in.ReadVarint();
}

// Under a TTL every copy is a write, which keeps the value alive.
DistinctValues::DistinctValues(const Repeated<pb::AggregateCall>& calls, bool input_retracts, KeyedStore& store,
                               Millis ttl)
    : args_(FromProto(calls[0].args())),
      counts_copies_(input_retracts || ttl > 0ms),
      counts_(calls.size()),
      table_(store, store.TakeSpec(pb::TABLE_DISTINCT_VALUES, {MigrateCounts}), counts_) {}

void DistinctValues::Probe(const ChangeBatch& batch, std::span<Entry* const> groups) {
  EncodeKeys(batch.Select(args_), batch.rows, values_);
  keys_.Clear();
  std::vector<KeyGroup> key_groups(batch.rows);
  for (size_t row = 0; row < batch.rows; ++row) {
    keys_.Add(groups[row]->key(), values_[row]);
    key_groups[row] = groups[row]->group();
  }
  table_.Probe(keys_, entries_, key_groups);
}

void DistinctValues::Filter(size_t call, std::span<Step> steps) {
  for (size_t row = 0; row < steps.size(); ++row) {
    if (steps[row] == Step::kSkip) continue;
    Entry& entry = *entries_[row];
    const std::span<uint64_t> counts = counts_.Of(entry.value());
    const bool is_new = counts[call] == 0;
    if (steps[row] == Step::kAdd) {
      if (!is_new) steps[row] = Step::kSkip;
      if (!is_new && !counts_copies_) continue;
      ++counts[call];
      table_.Put(entry);
    } else {
      if (is_new || --counts[call] > 0) steps[row] = Step::kSkip;
      if (std::any_of(counts.begin(), counts.end(), std::identity())) {
        table_.Put(entry);
      } else {
        table_.Erase(entry);
      }
    }
  }
}

}  // namespace millrace
