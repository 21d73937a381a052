#include "state/tables/entry_map.h"

#include <new>

#include "state/tables/keyed_set.h"
#include "state/tables/table.h"

namespace millrace {
namespace {

// A slot of the set and its control byte, at the set's mean load, and the allocator's rounding.
constexpr size_t kBytesBesideEntry = 36;

}  // namespace

struct EntryMap::Set : KeyedSet<Entry> {
  // Calls `probe` with each key, once the memory that it will need has been asked for.
  void ForEachKey(const EncodedRows& keys, size_t value_size, auto probe) const {
    const size_t rows = keys.size();
    std::vector<uint64_t> hashes(rows);
    for (size_t row = 0; row < rows; ++row) hashes[row] = HashBytes(keys[row]);
    const size_t ahead = IsWorthPrefetching() ? rows : 0;
    for (uint32_t row = 0; row < rows; ++row) {
      if (row + 2 * kPrefetchDistance < ahead) PrefetchSlot(hashes[row + 2 * kPrefetchDistance]);
      if (Entry* entry = row + kPrefetchDistance < ahead ? Guess(hashes[row + kPrefetchDistance]) : nullptr) {
        __builtin_prefetch(entry);
        __builtin_prefetch(entry->value() + value_size);
      }
      probe(row, HashedKey{hashes[row], keys[row]});
    }
  }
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
  set_->ForEachKey(keys, value_size_, [&](uint32_t row, const HashedKey& key) {
    entries[row] = set_->Find(key);
    if (entries[row] != nullptr) return;
    entries[row] = Allocate(key.bytes);
    set_->Insert(key.hash, entries[row]);
    added.push_back({row, key.hash});
  });
  return added;
}

void EntryMap::Find(const EncodedRows& keys, std::vector<Entry*>& entries) const {
  entries.resize(keys.size());
  set_->ForEachKey(keys, value_size_, [&](uint32_t row, const HashedKey& key) { entries[row] = set_->Find(key); });
}

Entry* EntryMap::Allocate(std::string_view key) {
  auto* entry = new (::operator new(sizeof(Entry) + value_size_ + key.size())) Entry();
  entry->key_size_ = key.size();
  entry->value_size_ = value_size_;
  CopyBytes(key, reinterpret_cast<char*>(entry->value()) + value_size_);
  codec_.Create(entry->value());
  bytes_ += BytesOf(*entry);
  return entry;
}

void EntryMap::Free(Entry* entry) {
  bytes_ -= BytesOf(*entry);
  if (owns_memory_) codec_.Destroy(entry->value());
  ::operator delete(entry, sizeof(Entry) + value_size_ + entry->key_size_);
}

void EntryMap::Reset(Entry& entry) const {
  if (owns_memory_) codec_.Destroy(entry.value());
  codec_.Create(entry.value());
}

void EntryMap::Remove(Entry& entry) {
  set_->Erase(HashBytes(entry.key()), &entry);
  Free(&entry);
}

void EntryMap::RemoveIf(absl::FunctionRef<bool(Entry&)> visit) {
  set_->RemoveIf([&](Entry& entry) {
    const bool goes = visit(entry);
    if (goes) Free(&entry);
    return goes;
  });
}

void EntryMap::PrefetchOwned(std::span<Entry* const> entries) const {
  if (!owns_memory_ || !set_->IsWorthPrefetching()) return;
  for (Entry* entry : entries) codec_.Prefetch(entry->value());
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
  set_->Clear([&](Entry& entry) { Free(&entry); });
}

size_t EntryMap::Remeasure(Entry& entry) {
  const size_t before = std::exchange(entry.heap_bytes_, std::min<size_t>(codec_.HeapBytes(entry.value()), UINT32_MAX));
  const size_t change = entry.heap_bytes_ - before;
  bytes_ += change;
  return change;
}

size_t EntryMap::size() const { return set_->size(); }

size_t EntryMap::BytesOf(const Entry& entry) const {
  return kBytesBesideEntry + sizeof(Entry) + value_size_ + entry.key_size_ + entry.heap_bytes_;
}

}  // namespace millrace
