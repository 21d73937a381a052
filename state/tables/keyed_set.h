#pragma once

#include <absl/container/flat_hash_set.h>

#include <cstdint>
#include <string_view>

namespace millrace {

// A key, and its HashBytes.
struct HashedKey {
  uint64_t hash;
  std::string_view bytes;
};

// A hash table of pointers to items, each of which has a key(). It does not own them. A slot holds its item's hash, so
// the table grows and is searched without a visit to the items, which are seldom in the processor's cache.
template <typename Item>
class KeyedSet {
 public:
  static constexpr size_t kPrefetchDistance = 8;

  size_t size() const { return slots_.size(); }
  // A smaller set stays in the processor's cache.
  bool IsWorthPrefetching() const { return size() >= 4096; }

  Item* Find(const HashedKey& key) const { return ItemAt(slots_.find(key)); }
  // Requires that no item has its key.
  void Insert(uint64_t hash, Item* item) { slots_.insert({hash, item}); }
  void Erase(uint64_t hash, Item* item) { slots_.erase(Slot{hash, item}); }

  void PrefetchSlot(uint64_t hash) const { slots_.prefetch(HashAlone{hash}); }
  // The item that a key with this hash most likely has, for a prefetch.
  Item* Guess(uint64_t hash) const { return ItemAt(slots_.find(HashAlone{hash})); }

  // Visits every item, and forgets those for which the visitor returns true. The visitor may free those.
  void RemoveIf(auto visit) {
    const size_t size_before = size();
    auto ahead = slots_.begin();
    for (size_t i = 0; i < kPrefetchDistance && ahead != slots_.end(); ++i) ++ahead;
    for (auto next = slots_.begin(); next != slots_.end();) {
      if (ahead != slots_.end()) __builtin_prefetch(ahead++->item);
      const auto current = next++;
      if (visit(*current->item)) slots_.erase(current);
    }
    // A walk costs the slots, and the set would keep those that it had at its fullest.
    if (size() < size_before && size() < slots_.capacity() / 8) slots_.rehash(0);
  }
  void ForEach(auto visit) const {
    for (const Slot& slot : slots_) visit(*slot.item);
  }
  // Visits every item, which the visitor may free, and forgets them all.
  void Clear(auto visit) {
    RemoveIf([&](Item& item) {
      visit(item);
      return false;
    });
    slots_.clear();
  }

 private:
  struct Slot {
    uint64_t hash;
    Item* item;
  };
  struct HashAlone {
    uint64_t hash;
  };
  struct Hash {
    using is_transparent = void;
    size_t operator()(const auto& hashed) const { return hashed.hash; }
  };
  struct Equals {
    using is_transparent = void;
    bool operator()(const Slot& slot, const HashedKey& key) const {
      return slot.hash == key.hash && slot.item->key() == key.bytes;
    }
    bool operator()(const Slot& slot, const HashAlone& key) const { return slot.hash == key.hash; }
    bool operator()(const Slot& left, const Slot& right) const { return left.item == right.item; }
  };

  Item* ItemAt(auto slot) const { return slot != slots_.end() ? slot->item : nullptr; }

  absl::flat_hash_set<Slot, Hash, Equals> slots_;
};

}  // namespace millrace
