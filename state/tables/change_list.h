#pragma once

#include <algorithm>
#include <cstring>
#include <vector>

#include "core/data/type.h"
#include "state/tables/stored_key.h"

namespace millrace {

// The items of a cache that differ from the database, on their way out in stored order. An Item has key() and group().
// They are kept by key group, so that one group's are sorted and written while they are in the processor's cache.
template <typename Item>
class ChangeList {
 public:
  size_t size() const { return size_; }

  void Add(Item& item) {
    if (item.group() >= by_group_.size()) by_group_.resize(item.group() + 1);
    by_group_[item.group()].push_back(&item);
    ++size_;
  }

  void Clear() {
    by_group_.clear();
    size_ = 0;
  }

  std::vector<Item*> TakeSorted(KeyGroup group) {
    constexpr size_t kPrefetchDistance = 8;
    if (group >= by_group_.size()) return {};
    std::vector<Item*> items = std::exchange(by_group_[group], {});
    size_ -= items.size();
    std::vector<Ranked> ranked(items.size());
    for (size_t i = 0; i < items.size(); ++i) {
      if (i + 2 * kPrefetchDistance < items.size()) __builtin_prefetch(items[i + 2 * kPrefetchDistance]);
      if (i + kPrefetchDistance < items.size()) __builtin_prefetch(items[i + kPrefetchDistance]->key().data());
      ranked[i] = {RankOf(items[i]->key()), items[i]};
    }
    std::sort(ranked.begin(), ranked.end(), [](const Ranked& a, const Ranked& b) {
      return a.rank != b.rank ? a.rank < b.rank : PartitionComesFirst(a.item->key(), b.item->key());
    });
    std::ranges::transform(ranked, items.begin(), &Ranked::item);
    return items;
  }

 private:
  struct Ranked {
    UInt128 rank;
    Item* item;
  };

  // A key's length and its first bytes, which decide most comparisons.
  static UInt128 RankOf(std::string_view key) {
    if (key.size() >= UINT8_MAX) return ~UInt128{0};
    char head[sizeof(UInt128)] = {static_cast<char>(key.size())};
    key.copy(head + 1, sizeof(head) - 1);
    uint64_t words[2];
    std::memcpy(words, head, sizeof(words));
    return UInt128{__builtin_bswap64(words[0])} << 64 | __builtin_bswap64(words[1]);
  }

  std::vector<std::vector<Item*>> by_group_;
  size_t size_ = 0;
};

}  // namespace millrace
