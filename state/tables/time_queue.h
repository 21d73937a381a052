#pragma once

#include <memory>
#include <memory_resource>
#include <string>
#include <string_view>
#include <vector>

#include "state/tables/sorted_table.h"

namespace millrace {

// Items that fall due at a time: timers, or rows that wait for the watermark. An item belongs to a key group, and
// moves with it. The queue may be far larger than memory, and holds no handle between calls.
class TimeQueue {
 public:
  TimeQueue(KeyedStore& store, TableSpec spec);

  // An item is identified by its group, time and key, so a timer that is set twice fires once.
  void Put(KeyGroup group, int64_t time, std::string_view key, std::string_view value = {});
  void Erase(KeyGroup group, int64_t time, std::string_view key);

  struct Item {
    int64_t time = 0;
    KeyGroup group = 0;
    std::string_view key;
    std::string_view value;
  };
  // Some items, and the bytes that they view.
  class DueItems {
   public:
    bool empty() const { return items_.empty(); }
    size_t size() const { return items_.size(); }
    const Item* begin() const { return items_.data(); }
    const Item* end() const { return items_.data() + items_.size(); }

   private:
    friend class TimeQueue;
    std::string_view Keep(std::string_view bytes);

    std::vector<Item> items_;
    std::unique_ptr<std::pmr::monotonic_buffer_resource> bytes_;
  };
  // Removes and returns the first items whose time is at most `until`, by time and then key: a batch or so, and none
  // only if none is due. Unless it knows that none is, it first calls KeyedStore::Yield, so the caller must hold no
  // handle into any table. A loop over it thus stays within the memory budget, and can be cancelled.
  DueItems TakeDue(int64_t until);

  // No item is due before it. INT64_MAX if the queue is known to be empty.
  int64_t earliest() const { return earliest_; }

 private:
  // A scan starts here, so that it does not wade through what was taken before.
  struct Head {
    bool is_empty = false;
    int64_t time = INT64_MIN;
    std::string key;
  };

  SortedTable::Partition& PartitionOf(KeyGroup group);
  std::string_view SortKey(int64_t time, std::string_view key);

  void Remove(KeyGroup group, std::span<const Item> items);

  KeyedStore& store_;
  SortedTable table_;
  KeyGroup first_group_;
  std::vector<Head> heads_;
  int64_t earliest_ = INT64_MIN;
  Buffer sort_key_;
};

}  // namespace millrace
