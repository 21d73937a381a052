#include "state/tables/entry_map.h"

#include <absl/container/flat_hash_set.h>

#include <new>

#include "state/tables/table.h"

namespace millrace {
namespace {

// A slot of the set and its control byte, at the set's mean load, and the allocator's rounding.
constexpr size_t kBytesBesideEntry = 36;
constexpr size_t kPrefetchDistance = 8;
// A smaller set stays in the processor's cache.
constexpr size_t kLeastEntriesToPrefetch = 4096;

// With the hash at hand, the set grows and is searched without a visit to its entries.
struct Slot {
  uint64_t hash;
  Entry* entry;
};

struct HashedKey {
  uint64_t hash;
  std::string_view bytes;
};

struct HashAlone {
  uint64_t hash;
};

struct SlotHash {
  using is_transparent = void;
  size_t operator()(const auto& hashed) const { return hashed.hash; }
};

struct SlotEquals {
  using is_transparent = void;
  bool operator()(const Slot& slot, const HashedKey& key) const {
    return slot.hash == key.hash && slot.entry->key() == key.bytes;
  }
  bool operator()(const Slot& slot, const HashAlone& key) const { return slot.hash == key.hash; }
  bool operator()(const Slot& left, const Slot& right) const { return left.entry == right.entry; }
};

}  // namespace

struct EntryMap::Set {
  // Calls `probe` with each key, once the memory that it will need has been asked for.
  void ForEachKey(const EncodedRows& keys, size_t value_size, auto probe) const {
    const size_t rows = keys.size();
    std::vector<uint64_t> hashes(rows);
    for (size_t row = 0; row < rows; ++row) hashes[row] = HashBytes(keys[row]);
    const size_t ahead = entries.size() >= kLeastEntriesToPrefetch ? rows : 0;
    for (uint32_t row = 0; row < rows; ++row) {
      if (row + 2 * kPrefetchDistance < ahead) entries.prefetch(HashAlone{hashes[row + 2 * kPrefetchDistance]});
      if (row + kPrefetchDistance < ahead) {
        if (const auto slot = entries.find(HashAlone{hashes[row + kPrefetchDistance]}); slot != entries.end()) {
          __builtin_prefetch(slot->entry);
          __builtin_prefetch(slot->entry->value() + value_size);
        }
      }
      probe(row, HashedKey{hashes[row], keys[row]});
    }
  }

  absl::flat_hash_set<Slot, SlotHash, SlotEquals> entries;
};

bool IsStoredBefore(const Entry* left, const Entry* right) {
  return left->group() != right->group() ? left->group() < right->group()
                                         : PartitionComesFirst(left->key(), right->key());
}

EntryMap::EntryMap(const EntryCodec& codec)
    : codec_(codec), value_size_(codec.size()), owns_memory_(codec.owns_memory()), set_(std::make_unique<Set>()) {}

EntryMap::~EntryMap() { Clear(); }

std::vector<EntryMap::Added> EntryMap::FindOrAdd(const EncodedRows& keys, std::vector<Entry*>& entries) {
  entries.resize(keys.size());
  std::vector<Added> added;
  auto& set = set_->entries;
  set_->ForEachKey(keys, value_size_, [&](uint32_t row, const HashedKey& key) {
    if (const auto found = set.find(key); found != set.end()) {
      entries[row] = found->entry;
      return;
    }
    entries[row] = Allocate(key.bytes);
    set.insert({key.hash, entries[row]});
    added.push_back({row, key.hash});
  });
  return added;
}

void EntryMap::Find(const EncodedRows& keys, std::vector<Entry*>& entries) const {
  entries.resize(keys.size());
  set_->ForEachKey(keys, value_size_, [&](uint32_t row, const HashedKey& key) {
    const auto found = set_->entries.find(key);
    entries[row] = found != set_->entries.end() ? found->entry : nullptr;
  });
}

Entry* EntryMap::Allocate(std::string_view key) {
  auto* entry = new (::operator new(sizeof(Entry) + value_size_ + key.size())) Entry();
  entry->key_size_ = key.size();
  entry->value_size_ = value_size_;
  key.copy(reinterpret_cast<char*>(entry->value()) + value_size_, key.size());
  codec_.Create(entry->value());
  bytes_ += BytesOf(*entry);
  return entry;
}

void EntryMap::Free(Entry* entry) {
  bytes_ -= BytesOf(*entry);
  if (owns_memory_) codec_.Destroy(entry->value());
  ::operator delete(entry);
}

void EntryMap::Reset(Entry& entry) const {
  if (owns_memory_) codec_.Destroy(entry.value());
  codec_.Create(entry.value());
}

void EntryMap::Remove(Entry& entry) {
  set_->entries.erase(Slot{HashBytes(entry.key()), &entry});
  Free(&entry);
}

void EntryMap::RemoveIf(absl::FunctionRef<bool(Entry&)> visit) {
  auto& set = set_->entries;
  auto ahead = set.begin();
  for (size_t i = 0; i < kPrefetchDistance && ahead != set.end(); ++i) ++ahead;
  for (auto next = set.begin(); next != set.end();) {
    if (ahead != set.end()) __builtin_prefetch(ahead++->entry);
    const auto current = next++;
    Entry* entry = current->entry;
    if (!visit(*entry)) continue;
    set.erase(current);
    Free(entry);
  }
}

void EntryMap::EvictHalf(uint32_t epoch) {
  AgeHistogram ages;
  RemoveIf([&](const Entry& entry) {
    ages.Add(epoch - entry.last_used_, BytesOf(entry));
    return false;
  });
  RemoveIf([&](const Entry& entry) { return ages.Evicts(epoch - entry.last_used_, BytesOf(entry)); });
}

void EntryMap::Clear() {
  RemoveIf([](const Entry&) { return true; });
  set_->entries.clear();
}

size_t EntryMap::Remeasure(Entry& entry) {
  const size_t before = std::exchange(entry.heap_bytes_, std::min<size_t>(codec_.HeapBytes(entry.value()), UINT32_MAX));
  const size_t change = entry.heap_bytes_ - before;
  bytes_ += change;
  return change;
}

size_t EntryMap::size() const { return set_->entries.size(); }

size_t EntryMap::BytesOf(const Entry& entry) const {
  return kBytesBesideEntry + sizeof(Entry) + value_size_ + entry.key_size_ + entry.heap_bytes_;
}

}  // namespace millrace
