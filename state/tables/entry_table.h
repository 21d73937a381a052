#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "state/tables/change_list.h"
#include "state/tables/entry_map.h"
#include "state/tables/page_cache.h"
#include "state/tables/table.h"

namespace millrace {

// Keys with one value each, read and written a batch at a time. The cache holds a value in the form that the operator
// works on, and the codec turns it into bytes only when it goes to the database. What can grow without bound within a
// value is a PagedList, whose pages are cached, written and evicted one by one.
//
// An Entry stays where it is until the operator's next Flush or Yield, or until this table is scanned.
class EntryTable final : public Table {
 public:
  // The codec must outlive the table.
  EntryTable(KeyedStore& store, TableSpec spec, const EntryCodec& codec);

  // Gives the entry of each key, with a fresh value and exists() false for a key that has none. Each key is its own
  // partition key, unless `groups` gives the key groups of partition keys that the keys begin with.
  void Probe(const EncodedRows& keys, std::vector<Entry*>& entries, std::span<const KeyGroup> groups = {});

  // Records that the entry exists and that its value has changed.
  void Put(Entry& entry) { PutAt(entry, WriteTime()); }
  // As Put, but the entry does not expire by the table's TTL.
  void PutForEver(Entry& entry) { PutAt(entry, WallTime()); }
  // Also makes its value fresh.
  void Erase(Entry& entry);

  // Gives every existing entry, a batch at a time and in no set order. The visitor must not use this table.
  void Scan(const std::function<void(std::span<Entry* const>)>& visit);

 private:
  void PutAt(Entry& entry, WallTime written) {
    entry.written_ = written;
    entry.exists_ = true;
    MarkChanged(entry);
    if (!map_.owns_memory()) return;
    cached_bytes_ += map_.Remeasure(entry);
    if (entry.has_pages_ || entry.heap_bytes_ >= ListPage::kFullBytes) StoreLists(entry);
  }
  void MarkChanged(Entry& entry) {
    CheckHandle(entry.last_used_);
    if (entry.is_changed_) return;
    entry.is_changed_ = true;
    changes_.Add(entry);
    changed_bytes_ += size_t{entry.key_size_} + entry.heap_bytes_;
  }
  void StoreLists(Entry& entry);
  void Recount() { cached_bytes_ = map_.bytes() + pages_.bytes(); }
  void Load(std::span<Entry*> entries);
  void LoadValue(std::string_view stored, Entry& entry, EntryMap& owner);
  void ScanDatabase(const std::function<void(std::span<Entry* const>)>& visit);

  void PrepareFlush() override;
  size_t ChangedKeys() const override { return changes_.size(); }
  void WriteChanges(KeyGroup group, Database::RunWriter& run) override;
  void DropDead() override;
  void EvictHalf() override;

  const EntryCodec& codec_;
  PageCache pages_;
  EntryMap map_;
  ChangeList<Entry> changes_;
  size_t evicted_entry_bytes_ = 0;  // The mean size of an entry at the last eviction.
};

}  // namespace millrace
