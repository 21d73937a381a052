#include "state/tables/entry_table.h"

#include "core/data/batch_size.h"
#include "state/keyed_store.h"

namespace millrace {

EntryTable::EntryTable(KeyedStore& store, TableSpec spec, const EntryCodec& codec)
    : Table(store, PageCache::WithPages(std::move(spec))),
      codec_(codec),
      pages_(store, id(), ttl(), cached_bytes_),
      map_(codec) {}

void EntryTable::Probe(const EncodedRows& keys, std::vector<Entry*>& entries, std::span<const KeyGroup> groups) {
  std::vector<Entry*> misses;
  for (const auto& [row, hash] : map_.FindOrAdd(keys, entries)) {
    entries[row]->group_ = groups.empty() ? store().key_groups().OfHash(hash) : groups[row];
    CheckOwned(entries[row]->group_);
    if (MayBeStored(entries[row]->group_, keys[row])) misses.push_back(entries[row]);
  }
  const size_t bytes_before = map_.bytes();
  if (!misses.empty()) Load(misses);
  const size_t loaded_per_key = (map_.bytes() - bytes_before) / std::max<size_t>(keys.size(), 1);
  loaded_bytes_per_key_ = std::max({loaded_per_key, loaded_bytes_per_key_ / 2, evicted_entry_bytes_});
  for (Entry* entry : entries) entry->last_used_ = epoch();
  map_.PrefetchOwned(entries);
  if (ttl() > 0ms) {
    for (Entry* entry : entries) {
      // An entry that the operator has marked is in the middle of a bundle.
      if (entry->exists_ && entry->mark == kNoRow && IsExpired(entry->written_)) Erase(*entry);
    }
  }
  Recount();
}

void EntryTable::Load(std::span<Entry*> entries) {
  std::ranges::sort(entries, IsStoredBefore);
  EncodedRows keys;
  Buffer key;
  for (const Entry* entry : entries) {
    key.Clear();
    AppendPartitionPrefix(entry->group_, id(), entry->key(), key);
    keys.Add(key.view());
  }
  store().database().MultiGet(keys, [&](size_t i, std::string_view value) { LoadValue(value, *entries[i], map_); });
  for (const Entry* entry : entries) {
    if (!entry->is_stored_) stored_.NoteAbsence(entry->group_, id());
  }
}

void EntryTable::LoadValue(std::string_view stored, Entry& entry, EntryMap& owner) {
  const StoredValue value = StoredValue::Parse(stored);
  ByteReader in(value.bytes);
  codec_.Load(in, entry.value());
  entry.written_ = value.written;
  entry.exists_ = true;
  entry.is_stored_ = true;
  if (!owner.owns_memory()) return;
  codec_.VisitLists(entry.value(), [&](PagedList& list) {
    if (!list.is_stored()) return;
    list.StoreIn(pages_.StoreOf(entry.group_, entry.key()));
    entry.has_pages_ = true;
  });
  owner.Remeasure(entry);
}

void EntryTable::StoreLists(Entry& entry) {
  bool has_paged_list = false;
  codec_.VisitLists(entry.value(), [&](PagedList& list) {
    if (!list.is_paged()) return;
    has_paged_list = true;
    // An entry of this key that expired unseen has left its pages, which must not get the lease of the new ones.
    if (!entry.has_pages_) pages_.EraseAll(entry.group_, entry.key());
    entry.has_pages_ = true;
    if (!list.is_stored()) list.StoreIn(pages_.StoreOf(entry.group_, entry.key()));
  });
  if (!has_paged_list) return;
  pages_.Outlive(entry.group_, entry.key(), entry.written_);
  cached_bytes_ += map_.Remeasure(entry);
}

void EntryTable::Erase(Entry& entry) {
  if (entry.has_pages_) pages_.EraseAll(entry.group_, entry.key());
  entry.has_pages_ = false;
  map_.Reset(entry);
  if (map_.owns_memory()) cached_bytes_ += map_.Remeasure(entry);
  entry.exists_ = false;
  MarkChanged(entry);
}

void EntryTable::Scan(const std::function<void(std::span<Entry* const>)>& visit) {
  if (!is_complete_) {
    ScanDatabase(visit);
    return;
  }
  std::vector<Entry*> entries;
  size_t bytes = 0;
  map_.RemoveIf([&](Entry& entry) {
    CountScanned();
    if (!entry.exists_ || IsExpired(entry.written_)) return false;
    entries.push_back(&entry);
    bytes += map_.BytesOf(entry);
    if (entries.size() == kBatchRows || bytes >= kBatchBytes) {
      visit(std::exchange(entries, {}));
      bytes = 0;
    }
    return false;
  });
  if (!entries.empty()) visit(entries);
}

void EntryTable::ScanDatabase(const std::function<void(std::span<Entry* const>)>& visit) {
  store().Flush();
  for (uint32_t group = store().range().begin; group < store().range().end; ++group) {
    Buffer prefix;
    AppendTablePrefix(group, id(), prefix);
    const auto row = store().database().Scan(prefix.view());
    while (row->Valid()) {
      EncodedRows keys;
      EncodedRows values;
      for (size_t bytes = 0; row->Valid() && keys.size() < kBatchRows && bytes < kBatchBytes; row->Next()) {
        CountScanned();
        const StoredKey key = StoredKey::Parse(row->key());
        const bool is_page = !key.sort.empty();
        if (is_page || IsExpired(StoredValue::Parse(row->value()).written)) continue;
        bytes += row->key().size() + row->value().size();
        keys.Add(key.partition);
        values.Add(row->value());
      }
      EntryMap scanned(codec_);
      std::vector<Entry*> entries;
      scanned.FindOrAdd(keys, entries);
      for (size_t i = 0; i < entries.size(); ++i) {
        entries[i]->group_ = group;
        LoadValue(values[i], *entries[i], scanned);
      }
      if (!entries.empty()) visit(entries);
    }
  }
}

void EntryTable::PrepareFlush() {
  // MarkChanged has counted each entry as large as it was before its change, which for a new one is next to nothing.
  if (map_.size() > 0) changed_bytes_ = std::max(changed_bytes_, changes_.size() * (map_.bytes() / map_.size()));
  pages_.WriteChanges();
  pages_.DropUnused();
}

void EntryTable::WriteChanges(KeyGroup group, Database::RunWriter& run) {
  Buffer key;
  Buffer value;
  for (Entry* entry : changes_.TakeSorted(group)) {
    CHECK(entry->mark == kNoRow, "a table is flushed while its operator holds an entry");
    key.Clear();
    AppendPartitionPrefix(group, id(), entry->key(), key);
    if (entry->exists_) {
      value.Clear();
      value.AppendVarint(entry->written_.millis());
      codec_.Save(entry->value(), value);
      run.Put(key.view(), value.view());
      stored_.Add(group, entry->key());
    } else if (entry->is_stored_) {
      run.Delete(key.view());
    }
    entry->is_changed_ = false;
    entry->is_stored_ = entry->exists_;
    if (!entry->exists_) map_.Remove(*entry);
  }
  Recount();
}

void EntryTable::DropDead() {
  changes_.Clear();
  map_.RemoveIf([&](Entry& entry) {
    CHECK(entry.mark == kNoRow, "a table is shrunk while its operator holds an entry");
    const bool is_dead = !entry.exists_ || IsExpired(entry.written_);
    // A stored row is no newer than its entry, so it has expired if the entry has.
    if (is_dead && (entry.exists_ || !entry.is_stored_)) return true;
    if (entry.is_changed_) changes_.Add(entry);
    return false;
  });
  pages_.DropUnused();
  Recount();
}

void EntryTable::EvictHalf() {
  CHECK(changes_.size() == 0, "an eviction would lose changes");
  // A few huge entries say nothing about the others.
  constexpr size_t kFewestToJudgeBy = 16;
  if (map_.size() >= kFewestToJudgeBy) evicted_entry_bytes_ = map_.bytes() / map_.size();
  loaded_bytes_per_key_ = std::max(loaded_bytes_per_key_, evicted_entry_bytes_);
  map_.EvictHalf(epoch());
  pages_.EvictHalf();
  is_complete_ = false;
  Recount();
}

}  // namespace millrace
