#pragma once

#include <absl/functional/function_ref.h>

#include <memory>
#include <optional>
#include <string_view>

#include "state/tables/table.h"

namespace millrace {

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

  // The key must be one that the operator's input is hashed by.
  Partition& Find(std::string_view partition_key);
  // Takes a key that the input is not hashed by, such as one for each key group. A key's group must never change.
  Partition& Find(std::string_view partition_key, KeyGroup group);

  // The view lasts until the next call on this table.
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
  using TimedVisitor = absl::FunctionRef<bool(std::string_view sort_key, std::string_view value, WallTime written)>;
  // Where a range of sort keys ends. It is absent for the end of the partition.
  using Until = std::optional<std::string_view>;

  Partition& Find(std::string_view partition_key, uint64_t hash, KeyGroup group);
  void CheckUsable(const Partition& partition) const;
  void MarkChanged(Partition& partition);
  void MarkSaved(Partition& partition);
  void Account(Partition& partition, size_t added_bytes);
  Buffer PrefixOf(const Partition& partition) const;
  void TryLoad(Partition& partition);
  void ScanWithTimes(Partition& partition, std::string_view from, TimedVisitor visit);
  // These two return whether the visitor wants to go on.
  bool ScanCached(Partition& partition, std::string_view from, Until until, TimedVisitor visit);
  bool ScanMerged(Partition& partition, std::string_view from, Until until, TimedVisitor visit);
  void AddGap(Partition& partition, std::string_view from, Until until);
  void ReplaceGaps(Partition& partition, Until end_of_first);
  bool IsBusyQueue(const Partition& partition) const;
  void EvictRows(Partition& partition);

  size_t ChangedKeys() const override;
  void WriteChanges(KeyGroup group, Database::RunWriter& run) override;
  void DropDead() override;
  void EvictHalf() override;

  std::unique_ptr<Cache> cache_;
  bool is_scanning_ = false;
};

}  // namespace millrace
