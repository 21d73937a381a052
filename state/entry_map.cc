#include "state/entry_map.h"

#include <absl/container/flat_hash_set.h>

#include <new>

namespace millrace {
namespace {

// A slot of the set and its control byte, at the set's mean load, and the allocator's rounding.
constexpr size_t kBytesBesideEntry = 24;

struct HashedKey {
  std::string_view bytes;
  uint64_t hash;
};

struct EntryHash {
  using is_transparent = void;
  size_t operator()(const HashedKey& key) const { return key.hash; }
  size_t operator()(const Entry* entry) const { return HashBytes(entry->key()); }
};

struct EntryEquals {
  using is_transparent = void;
  bool operator()(const Entry* entry, const HashedKey& key) const { return entry->key() == key.bytes; }
  bool operator()(const Entry* left, const Entry* right) const { return left == right; }
};

}  // namespace

struct EntryMap::Set {
  absl::flat_hash_set<Entry*, EntryHash, EntryEquals> entries;
};

EntryMap::EntryMap(const EntryCodec& codec)
    : codec_(codec), value_size_(codec.size()), owns_memory_(codec.owns_memory()), set_(std::make_unique<Set>()) {}

EntryMap::~EntryMap() { Clear(); }

std::vector<EntryMap::Added> EntryMap::FindOrAdd(const EncodedRows& keys, std::vector<Entry*>& entries) {
  constexpr size_t kPrefetchDistance = 8;
  const size_t rows = keys.size();
  std::vector<HashedKey> hashed(rows);
  for (size_t row = 0; row < rows; ++row) hashed[row] = {keys[row], HashBytes(keys[row])};
  entries.resize(rows);
  std::vector<Added> added;
  auto& set = set_->entries;
  for (uint32_t row = 0; row < rows; ++row) {
    if (row + kPrefetchDistance < rows) set.prefetch(hashed[row + kPrefetchDistance]);
    if (const auto found = set.find(hashed[row]); found != set.end()) {
      entries[row] = *found;
      continue;
    }
    entries[row] = Allocate(hashed[row].bytes);
    set.lazy_emplace(hashed[row], [&](const auto& construct) { construct(entries[row]); });
    added.push_back({row, hashed[row].hash});
  }
  return added;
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
  set_->entries.erase(&entry);
  Free(&entry);
}

void EntryMap::RemoveIf(const std::function<bool(Entry&)>& visit) {
  auto& set = set_->entries;
  for (auto next = set.begin(); next != set.end();) {
    const auto current = next++;
    Entry* entry = *current;
    if (!visit(*entry)) continue;
    set.erase(current);
    Free(entry);
  }
}

void EntryMap::Clear() {
  for (Entry* entry : set_->entries) Free(entry);
  set_->entries.clear();
}

size_t EntryMap::Remeasure(Entry& entry) {
  const size_t before = std::exchange(entry.heap_bytes_, codec_.HeapBytes(entry.value()));
  const size_t change = entry.heap_bytes_ - before;
  bytes_ += change;
  return change;
}

size_t EntryMap::BytesOf(const Entry& entry) const {
  return kBytesBesideEntry + sizeof(Entry) + value_size_ + entry.key_size_ + entry.heap_bytes_;
}

}  // namespace millrace
