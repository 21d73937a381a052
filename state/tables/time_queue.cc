#include "state/tables/time_queue.h"

#include <algorithm>
#include <queue>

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

// A key group that takes part in the merge of TakeDue.
struct DueGroup {
  bool has_read_item() const { return taken < read.size(); }

  KeyGroup group = 0;
  std::vector<TimeQueue::Item> read;
  size_t taken = 0;
  size_t portions = 1;  // How many it reads next time.
};

using NextOfGroup = std::pair<DueOrder, DueGroup*>;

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

// It merges the key groups. A group is read only when its head is next in order, a portion at a time, so a hot group
// costs the others nothing. The merge ends where it would have to read again and has enough, and puts back the rest.
TimeQueue::DueItems TimeQueue::TakeDue(int64_t until) {
  DueItems result;
  if (until < earliest_) return result;
  std::vector<Item>& items = result.items_;
  store_.Yield();
  const size_t most_items = store_.KeysPerProbe();
  const size_t most_bytes = std::clamp(store_.buffer_bytes() / 2, kBatchBytes, 8 * kBatchBytes);

  const auto head_of = [&](const DueGroup& due) -> Head& { return heads_[due.group - first_group_]; };
  const auto is_due = [&](const Head& head) { return !head.is_empty && head.time <= until; };
  std::vector<DueGroup> groups;
  for (size_t index = 0; index < heads_.size(); ++index) {
    if (is_due(heads_[index])) groups.push_back({static_cast<KeyGroup>(first_group_ + index)});
  }
  const size_t shares = std::max<size_t>(groups.size(), 1);
  const size_t portion_items = std::clamp<size_t>(std::min(most_items, 4 * kBatchRows) / shares, 1, kBatchRows);
  const size_t portion_bytes = most_bytes / 2 / shares;

  size_t read_bytes = 0;
  const auto read_portion = [&](DueGroup& due) {
    Head& head = head_of(due);
    const size_t bytes_limit = read_bytes + due.portions * portion_bytes;
    const size_t items_limit = due.read.size() + due.portions * portion_items;
    head.is_empty = true;
    SortedTable::Partition& partition = PartitionOf(due.group);
    const std::string_view from = SortKey(head.time, head.key);
    table_.NoteNoneBefore(partition, from);
    table_.Scan(partition, from, [&](std::string_view sort_key, std::string_view value) {
      const auto [time, key] = Parse(sort_key);
      if (time > until || due.read.size() == items_limit || read_bytes >= bytes_limit) {
        head = {false, time, std::string(key)};
        return false;
      }
      due.read.push_back({time, due.group, result.Keep(key), result.Keep(value)});
      read_bytes += sort_key.size() + value.size();
      return true;
    });
    due.portions *= 2;
  };

  std::priority_queue<NextOfGroup, std::vector<NextOfGroup>, std::greater<>> next;
  const auto enqueue = [&](DueGroup& due) {
    if (due.has_read_item()) {
      next.emplace(DueOrderOf(due.read[due.taken]), &due);
    } else if (const Head& head = head_of(due); is_due(head)) {
      next.emplace(DueOrder(head.time, head.key), &due);
    }
  };
  for (DueGroup& due : groups) enqueue(due);
  while (!next.empty() && items.size() < most_items) {
    DueGroup& due = *next.top().second;
    next.pop();
    if (due.has_read_item()) {
      items.push_back(due.read[due.taken++]);
    } else if (items.empty() || (items.size() < kBatchRows && read_bytes < most_bytes)) {
      read_portion(due);
    } else {
      break;
    }
    enqueue(due);
  }

  for (const DueGroup& due : groups) {
    Remove(due.group, std::span(due.read).first(due.taken));
    if (!due.has_read_item()) continue;
    // What was read and not taken is still in the table, so the next scan has only to begin at it.
    const Item& first_left = due.read[due.taken];
    head_of(due) = {false, first_left.time, std::string(first_left.key)};
  }
  earliest_ = INT64_MAX;
  for (const Head& head : heads_) earliest_ = head.is_empty ? earliest_ : std::min(earliest_, head.time);
  return result;
}

void TimeQueue::Remove(KeyGroup group, std::span<const Item> items) {
  SortedTable::Partition& partition = PartitionOf(group);
  for (const Item& item : items) table_.Erase(partition, SortKey(item.time, item.key));
}

std::string_view TimeQueue::DueItems::Keep(std::string_view bytes) {
  if (bytes.empty()) return "";
  if (!bytes_) bytes_ = std::make_unique<std::pmr::monotonic_buffer_resource>();
  auto* copy = static_cast<char*>(bytes_->allocate(bytes.size(), 1));
  return {copy, CopyBytes(bytes, copy)};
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
