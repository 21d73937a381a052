#include "state/tables/time_queue.h"

#include <algorithm>
#include <optional>

#include "core/data/batch_size.h"
#include "state/keyed_store.h"

namespace millrace {
namespace {

constexpr uint64_t kSignBit = uint64_t{1} << 63;

using DueOrder = std::pair<int64_t, std::string_view>;

DueOrder DueOrderOf(const TimeQueue::Item& item) { return {item.time, item.key}; }

DueOrder Parse(std::string_view sort_key) {
  ByteReader in(sort_key);
  const auto time = static_cast<int64_t>(__builtin_bswap64(in.ReadFixed<uint64_t>()) ^ kSignBit);
  return {time, in.rest()};
}

}  // namespace

TimeQueue::TimeQueue(KeyedStore& store, TableSpec spec)
    : store_(store),
      table_(store, std::move(spec)),
      first_group_(store.range().begin),
      heads_(store.range().end - first_group_) {}

void TimeQueue::Put(KeyGroup group, int64_t time, std::string_view key, std::string_view value) {
  table_.Put(PartitionOf(group), SortKey(time, key), value);
  Head& head = heads_[group - first_group_];
  if (head.is_empty || DueOrder(time, key) < DueOrder(head.time, head.key)) head = {false, time, std::string(key)};
  earliest_ = std::min(earliest_, time);
}

void TimeQueue::Erase(KeyGroup group, int64_t time, std::string_view key) {
  table_.Erase(PartitionOf(group), SortKey(time, key));
}

// Each group gives some of its due items. Where one had more to give, the first of those bounds what may be taken.
std::vector<TimeQueue::Item> TimeQueue::TakeDue(int64_t until) {
  std::vector<Item> items;
  if (until < earliest_) return items;
  store_.Yield();
  const size_t most_items = store_.KeysPerProbe();
  const auto is_due = [&](const Head& head) { return !head.is_empty && head.time <= until; };
  const size_t shares = std::clamp<size_t>(std::count_if(heads_.begin(), heads_.end(), is_due), 1, 32);

  std::optional<Head> bound;
  for (size_t index = 0; index < heads_.size(); ++index) {
    Head& head = heads_[index];
    if (!is_due(head)) continue;
    const auto group = static_cast<KeyGroup>(first_group_ + index);
    const size_t last = items.size() + std::max<size_t>(std::min(most_items, kBatchRows) / shares, 1);
    size_t bytes = 0;
    head.is_empty = true;
    SortedTable::Partition& partition = PartitionOf(group);
    const std::string_view from = SortKey(head.time, head.key);
    table_.NoteNoneBefore(partition, from);
    table_.Scan(partition, from, [&](std::string_view sort_key, std::string_view value) {
      const auto [time, key] = Parse(sort_key);
      const bool is_wanted = time <= until && (!bound || DueOrder(time, key) <= DueOrder(bound->time, bound->key));
      if (is_wanted && items.size() < last && bytes < kBatchBytes / shares) {
        items.push_back({time, group, std::string(key), std::string(value)});
        bytes += sort_key.size() + value.size();
        return true;
      }
      head = {false, time, std::string(key)};
      if (is_wanted) bound = head;
      return false;
    });
  }

  std::erase_if(items, [&](const Item& item) {
    if (!bound || DueOrderOf(item) <= DueOrder(bound->time, bound->key)) return false;
    PutBack(item);
    return true;
  });
  std::sort(items.begin(), items.end(), [](const Item& a, const Item& b) { return DueOrderOf(a) < DueOrderOf(b); });
  for (; items.size() > most_items; items.pop_back()) PutBack(items.back());
  for (const Item& item : items) Erase(item.group, item.time, item.key);

  earliest_ = INT64_MAX;
  for (const Head& head : heads_) earliest_ = head.is_empty ? earliest_ : std::min(earliest_, head.time);
  return items;
}

// The item is still in the table, so its group's next scan has only to begin no later than at it.
void TimeQueue::PutBack(const Item& item) {
  Head& head = heads_[item.group - first_group_];
  if (head.is_empty || DueOrderOf(item) < DueOrder(head.time, head.key)) head = {false, item.time, item.key};
}

SortedTable::Partition& TimeQueue::PartitionOf(KeyGroup group) {
  return table_.Find({reinterpret_cast<const char*>(&group), sizeof(group)}, group);
}

std::string_view TimeQueue::SortKey(int64_t time, std::string_view key) {
  sort_key_.Clear();
  sort_key_.AppendFixed(__builtin_bswap64(static_cast<uint64_t>(time) ^ kSignBit));
  sort_key_.Append(key);
  return sort_key_.view();
}

}  // namespace millrace
