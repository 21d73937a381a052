#pragma once

#include <absl/functional/function_ref.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "state/tables/table.h"

namespace millrace {

struct CachedRow;

// Rows of (partition key, sort key, value), in the order of their sort keys within each partition. A partition may be
// far larger than memory. Writes make no read, and a small partition is read whole and then served from the cache.
// A scan costs what it visits: rows that were erased or have expired are in the way of one scan, not of each.
class SortedTable final : public Table {
 public:
  // A handle, valid until the operator's next Flush or Yield.
  class Partition;
  // Returns whether to go on. The views last for the call, which must not use this table.
  using Visitor = absl::FunctionRef<bool(std::string_view sort_key, std::string_view value)>;

  SortedTable(KeyedStore& store, TableSpec spec);
  ~SortedTable() override;

  bool has_ttl() const { return ttl() > 0ms; }

  // The key must be one that the operator's input is hashed by.
  Partition& Find(std::string_view partition_key);
  // Takes a key that the input is not hashed by, such as one for each key group. A key's group must never change.
  Partition& Find(std::string_view partition_key, KeyGroup group);
  // For a reader. It gives null if the partition is known to have no rows, and then caches nothing.
  Partition* FindUnlessEmpty(std::string_view partition_key);
  Partition* FindUnlessEmpty(std::string_view partition_key, KeyGroup group);
  // Call it at each step of a loop that looks up `count` partitions. Now and then it asks the processor for the next
  // ones, which in a large table are seldom in its cache. It gives no handles, so the loop may yield.
  using KeyAt = absl::FunctionRef<std::string_view(size_t step)>;
  void Prefetch(size_t step, size_t count, KeyAt key_at) const {
    if (step % kPrefetchedKeys == 0) PrefetchRun(step, std::min(step + kPrefetchedKeys, count), key_at);
  }

  // The view lasts until the next call on this table, and must not be passed to it.
  std::optional<std::string_view> Get(Partition& partition, std::string_view sort_key);
  void Put(Partition& partition, std::string_view sort_key, std::string_view value);
  void Erase(Partition& partition, std::string_view sort_key);

  // Visits the rows whose sort key is `from` or later, in order.
  void Scan(Partition& partition, std::string_view from, Visitor visit);
  // Tells the table that the partition has no row before this key, which spares it a walk over erased ones.
  void NoteNoneBefore(Partition& partition, std::string_view sort_key);
  struct Row {
    std::string sort_key;
    std::string value;
  };
  std::optional<Row> First(Partition& partition, std::string_view from);
  // No row that the partition has, or is given later, expires before this time. Under a TTL it scans the partition.
  WallTime FirstExpiry(Partition& partition);
  // Whether that time has come by the table's clock, which stands still within a batch.
  bool HasReached(WallTime expiry) const { return expiry <= WriteTime(); }
  // Visits every row, partition by partition in no set order, without caching them. It counts as a Flush, and the
  // visitor must not use this table.
  void ScanAll(absl::FunctionRef<void(std::string_view sort_key, std::string_view value)> visit);

 private:
  struct Cache;
  using RowVisitor = absl::FunctionRef<bool(const CachedRow&)>;
  // Where a range of sort keys ends. It is absent for the end of the partition.
  using Until = std::optional<std::string_view>;

  static constexpr size_t kPrefetchedKeys = 32;

  Partition* Find(std::string_view partition_key, uint64_t hash, KeyGroup group, bool even_if_empty);
  void PrefetchRun(size_t begin, size_t end, KeyAt key_at) const;
  void CheckUsable(const Partition& partition) const;
  void Edit(Partition& partition, auto change);
  void MarkChanged(Partition& partition);
  void MarkSaved(Partition& partition);
  void Free(Partition& partition);
  Buffer PrefixOf(const Partition& partition) const;
  void Load(Partition& partition, std::string_view sort_key);
  void LoadAhead(Partition& partition);
  void CacheStored(Partition& partition, std::string_view sort_key, std::string_view stored);
  void ScanRows(Partition& partition, std::string_view from, auto visit);
  // These two return whether the visitor wants to go on.
  bool ScanCached(Partition& partition, std::string_view from, Until until, auto visit);
  bool ScanMerged(Partition& partition, std::string_view from, Until until, RowVisitor visit);
  void DropExpired(Partition& partition, std::span<const std::string> sort_keys);
  void DropEmpty();
  bool IsBusyQueue(const Partition& partition) const;
  void EvictRows(Partition& partition);
  void WriteChanges(Partition& partition, Buffer& key, Buffer& value, Database::RunWriter& run);

  size_t ChangedKeys() const override;
  void WriteChanges(KeyGroup group, Database::RunWriter& run) override;
  void Tidy() override;
  void DropDead() override;
  void EvictHalf() override;

  std::unique_ptr<Cache> cache_;
  StoredKeyFilter stored_rows_;
  bool is_scanning_ = false;
};

}  // namespace millrace
