#include "taskmanager/operators/aggregate/distinct_values.h"

#include <algorithm>

namespace millrace {

void DistinctValues::Counts::Create(std::byte* value) const { std::memset(value, 0, size()); }

void DistinctValues::Counts::Save(const std::byte* value, Buffer& out) const {
  for (size_t call = 0; call < calls_; ++call) out.AppendVarint(reinterpret_cast<const uint64_t*>(value)[call]);
}

void DistinctValues::Counts::Load(ByteReader& in, std::byte* value) const {
  for (uint64_t& count : Of(value)) count = in.ReadVarint();
}

// Under a TTL every copy is a write, which keeps the value alive.
DistinctValues::DistinctValues(std::vector<uint32_t> args, size_t calls, bool input_retracts, KeyedStore& store,
                               TableSpec spec)
    : args_(std::move(args)),
      counts_copies_(input_retracts || spec.ttl > 0),
      counts_(calls),
      table_(store, std::move(spec), counts_) {}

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
      std::any_of(counts.begin(), counts.end(), std::identity()) ? table_.Put(entry) : table_.Erase(entry);
    }
  }
}

}  // namespace millrace
