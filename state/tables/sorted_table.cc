#include "state/tables/sorted_table.h"

#include <absl/cleanup/cleanup.h>
#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_set.h>

#include "state/keyed_store.h"
#include "state/tables/change_list.h"

namespace millrace {
namespace {

constexpr size_t kLargestLoadedPartition = 1 << 20;
// What a cached row and a cached partition take besides their bytes.
constexpr size_t kRowOverhead = 120;
constexpr size_t kPartitionOverhead = 192;
constexpr size_t kDeadRowsWorthAFloor = 16;
constexpr uint32_t kEpochsToKeepAFloor = 1024;

struct CachedRow {
  std::string value;
  WallTime written;
  bool exists = true;
  bool is_changed = false;
  bool may_be_stored = false;
};

// Abseil would otherwise put its own string_view in place of the standard one.
struct BytesOrder {
  using is_transparent = void;
  bool operator()(std::string_view left, std::string_view right) const { return left < right; }
};

using CachedRows = absl::btree_map<std::string, CachedRow, BytesOrder>;

size_t BytesOf(const CachedRows::value_type& row) {
  return kRowOverhead + row.first.size() + row.second.value.capacity();
}

}  // namespace

class SortedTable::Partition {
 public:
  // How much of the partition the cached rows are. In any case they override the stored ones.
  enum class Cached : uint8_t { kWhole, kSome, kSomeOfMany };

  std::string_view key() const { return key_bytes; }
  KeyGroup group() const { return key_group; }

  std::string key_bytes;
  uint64_t hash = 0;
  KeyGroup key_group = 0;
  Cached cached = Cached::kWhole;
  bool is_changed = false;
  uint32_t last_used = 0;
  size_t bytes = 0;
  CachedRows rows;
  // No row before this key exists. A large partition that is used as a queue begins with ever more tombstones, in the
  // cache and in RocksDB, and a scan that began before the floor would walk over all of them each time.
  std::string floor;
};

struct SortedTable::Cache {
  using Owned = std::unique_ptr<Partition>;
  struct Probe {
    std::string_view key;
    uint64_t hash;
  };
  struct Hash {
    using is_transparent = void;
    size_t operator()(const Probe& probe) const { return probe.hash; }
    size_t operator()(const Owned& partition) const { return partition->hash; }
  };
  struct Equals {
    using is_transparent = void;
    bool operator()(const Owned& partition, const Probe& probe) const { return partition->key() == probe.key; }
    bool operator()(const Owned& left, const Owned& right) const { return left == right; }
  };

  absl::flat_hash_set<Owned, Hash, Equals> partitions;
  ChangeList<Partition> changes;
  size_t changed_rows = 0;
};

SortedTable::SortedTable(KeyedStore& store, TableSpec spec)
    : Table(store, std::move(spec)), cache_(std::make_unique<Cache>()) {}

SortedTable::~SortedTable() = default;

SortedTable::Partition& SortedTable::Find(std::string_view partition_key) {
  const uint64_t hash = HashBytes(partition_key);
  return Find(partition_key, hash, store().key_groups().OfHash(hash));
}

SortedTable::Partition& SortedTable::Find(std::string_view partition_key, KeyGroup group) {
  return Find(partition_key, HashBytes(partition_key), group);
}

SortedTable::Partition& SortedTable::Find(std::string_view partition_key, uint64_t hash, KeyGroup group) {
  auto found = cache_->partitions.find(Cache::Probe{partition_key, hash});
  if (found == cache_->partitions.end()) {
    CheckOwned(group);
    const auto cached = MayBeStored(group, partition_key) ? Partition::Cached::kSome : Partition::Cached::kWhole;
    found = cache_->partitions
                .insert(std::make_unique<Partition>(Partition{std::string(partition_key), hash, group, cached}))
                .first;
    Account(**found, kPartitionOverhead + partition_key.size());
  }
  (*found)->last_used = epoch();
  return **found;
}

void SortedTable::CheckUsable(const Partition& partition) const {
  CheckHandle(partition.last_used);
  DCHECK(!is_scanning_, "a visitor uses the table that it visits");
}

std::optional<std::string_view> SortedTable::Get(Partition& partition, std::string_view sort_key) {
  CheckUsable(partition);
  auto row = partition.rows.find(sort_key);
  if (row == partition.rows.end() && partition.cached == Partition::Cached::kSome && MayLoadAhead()) {
    TryLoad(partition);
    row = partition.rows.find(sort_key);
  }
  if (row == partition.rows.end()) {
    if (partition.cached == Partition::Cached::kWhole) return std::nullopt;
    Buffer key = PrefixOf(partition);
    key.Append(sort_key);
    const std::optional<std::string> stored = store().database().Get(key.view());
    if (!stored) return std::nullopt;
    const StoredValue value = StoredValue::Parse(*stored);
    row = partition.rows.emplace(sort_key, CachedRow{std::string(value.bytes), value.written, true, false, true}).first;
    Account(partition, BytesOf(*row));
  }
  if (!row->second.exists || IsExpired(row->second.written)) return std::nullopt;
  return row->second.value;
}

void SortedTable::Put(Partition& partition, std::string_view sort_key, std::string_view value) {
  CheckUsable(partition);
  auto found = partition.rows.lower_bound(sort_key);
  if (found == partition.rows.end() || found->first != sort_key) {
    const CachedRow fresh{.may_be_stored = partition.cached != Partition::Cached::kWhole};
    found = partition.rows.emplace_hint(found, sort_key, fresh);
    Account(partition, BytesOf(*found));
  }
  CachedRow& row = found->second;
  const size_t capacity = row.value.capacity();
  row.value = value;
  Account(partition, row.value.capacity() - capacity);
  changed_bytes_ += sort_key.size() + value.size();
  if (sort_key < partition.floor) partition.floor = sort_key;
  row.written = WriteTime();
  row.exists = true;
  cache_->changed_rows += !std::exchange(row.is_changed, true);
  MarkChanged(partition);
}

void SortedTable::Erase(Partition& partition, std::string_view sort_key) {
  CheckUsable(partition);
  const auto found = partition.rows.find(sort_key);
  const bool is_cached = found != partition.rows.end();
  const bool may_be_stored = is_cached ? found->second.may_be_stored : partition.cached != Partition::Cached::kWhole;
  if (may_be_stored) {
    Put(partition, sort_key, {});
    CachedRow& tombstone = partition.rows.find(sort_key)->second;
    const size_t capacity = tombstone.value.capacity();
    tombstone.exists = false;
    tombstone.value.shrink_to_fit();
    Account(partition, tombstone.value.capacity() - capacity);
  } else if (is_cached) {
    Account(partition, -BytesOf(*found));
    partition.rows.erase(found);
  }
}

void SortedTable::Scan(Partition& partition, std::string_view from, Visitor visit) {
  CheckUsable(partition);
  is_scanning_ = true;
  const absl::Cleanup end_scan = [this] { is_scanning_ = false; };
  if (partition.cached == Partition::Cached::kSome && MayLoadAhead()) TryLoad(partition);
  if (partition.cached == Partition::Cached::kWhole) {
    ScanCached(partition, from, visit);
    return;
  }
  bool finds_floor = from <= partition.floor && partition.cached == Partition::Cached::kSomeOfMany;
  ScanMerged(partition, std::max<std::string_view>(from, partition.floor),
             [&](std::string_view sort_key, std::string_view value) {
               if (std::exchange(finds_floor, false)) partition.floor = sort_key;
               return visit(sort_key, value);
             });
}

void SortedTable::ScanCached(Partition& partition, std::string_view from, Visitor visit) {
  const auto is_live = [&](const CachedRow& row) { return row.exists && !IsExpired(row.written); };
  const bool is_from_floor = from <= partition.floor;
  auto row = partition.rows.lower_bound(is_from_floor ? std::string_view(partition.floor) : from);
  size_t dead_rows = 0;
  for (; row != partition.rows.end() && !is_live(row->second); ++row) ++dead_rows;
  if (is_from_floor && dead_rows >= kDeadRowsWorthAFloor) partition.floor = std::prev(row)->first;
  for (; row != partition.rows.end(); ++row) {
    CountScanned();
    if (is_live(row->second) && !visit(row->first, row->second.value)) return;
  }
}

void SortedTable::NoteNoneBefore(Partition& partition, std::string_view sort_key) {
  if (partition.cached == Partition::Cached::kSome && sort_key > partition.floor) partition.floor = sort_key;
}

std::optional<SortedTable::Row> SortedTable::First(Partition& partition, std::string_view from) {
  std::optional<Row> first;
  Scan(partition, from, [&](std::string_view sort_key, std::string_view value) {
    first = Row{std::string(sort_key), std::string(value)};
    return false;
  });
  return first;
}

void SortedTable::ScanMerged(Partition& partition, std::string_view from, Visitor visit) {
  const Buffer prefix = PrefixOf(partition);
  const auto stored = store().database().ScanPartition(prefix.view(), from);
  auto cached = partition.rows.lower_bound(from);
  while (stored->Valid() || cached != partition.rows.end()) {
    CountScanned();
    const std::string_view stored_key = stored->Valid() ? stored->key().substr(prefix.size()) : "";
    if (cached != partition.rows.end() && (!stored->Valid() || cached->first <= stored_key)) {
      if (stored->Valid() && cached->first == stored_key) stored->Next();
      const auto& [key, row] = *cached++;
      if (row.exists && !IsExpired(row.written) && !visit(key, row.value)) return;
    } else {
      const StoredValue value = StoredValue::Parse(stored->value());
      if (!IsExpired(value.written) && !visit(stored_key, value.bytes)) return;
      stored->Next();
    }
  }
}

void SortedTable::ScanAll(absl::FunctionRef<void(std::string_view, std::string_view)> visit) {
  if (is_complete_) {
    for (const auto& partition : cache_->partitions) {
      for (const auto& [key, row] : partition->rows) {
        CountScanned();
        if (row.exists && !IsExpired(row.written)) visit(key, row.value);
      }
    }
    return;
  }
  store().Flush();
  for (uint32_t group = store().range().begin; group < store().range().end; ++group) {
    Buffer prefix;
    AppendTablePrefix(group, id(), prefix);
    for (const auto row = store().database().Scan(prefix.view()); row->Valid(); row->Next()) {
      const StoredValue value = StoredValue::Parse(row->value());
      CountScanned();
      if (!IsExpired(value.written)) visit(StoredKey::Parse(row->key()).sort, value.bytes);
    }
  }
}

void SortedTable::TryLoad(Partition& partition) {
  const Buffer prefix = PrefixOf(partition);
  const auto stored = store().database().ScanPartition(prefix.view(), partition.floor);
  if (!stored->Valid()) stored_.NoteAbsence(partition.group(), id());
  size_t loaded = 0;
  for (; stored->Valid() && loaded < kLargestLoadedPartition; stored->Next()) {
    const StoredValue value = StoredValue::Parse(stored->value());
    const auto [row, is_new] = partition.rows.emplace(
        stored->key().substr(prefix.size()), CachedRow{std::string(value.bytes), value.written, true, false, true});
    if (is_new) Account(partition, BytesOf(*row));
    loaded += BytesOf(*row);
  }
  CountLoadedAhead(loaded);
  partition.cached = stored->Valid() ? Partition::Cached::kSomeOfMany : Partition::Cached::kWhole;
}

void SortedTable::MarkChanged(Partition& partition) {
  if (!std::exchange(partition.is_changed, true)) cache_->changes.Add(partition);
}

// A decrease is passed modulo 2^64.
void SortedTable::Account(Partition& partition, size_t added_bytes) {
  partition.bytes += added_bytes;
  cached_bytes_ += added_bytes;
}

Buffer SortedTable::PrefixOf(const Partition& partition) const {
  Buffer prefix;
  AppendPartitionPrefix(partition.group(), id(), partition.key(), prefix);
  return prefix;
}

size_t SortedTable::ChangedKeys() const { return cache_->changed_rows; }

void SortedTable::WriteChanges(KeyGroup group, Database::RunWriter& run) {
  Buffer key;
  Buffer value;
  for (Partition* partition : cache_->changes.TakeSorted(group)) {
    key.Clear();
    AppendPartitionPrefix(group, id(), partition->key(), key);
    const size_t prefix_size = key.size();
    for (const auto& [sort_key, row] : partition->rows) {
      if (!row.is_changed) continue;
      key.Resize(prefix_size);
      key.Append(sort_key);
      value.Clear();
      value.AppendVarint(row.written.millis());
      value.Append(row.value);
      if (row.exists) {
        run.Put(key.view(), value.view());
      } else {
        run.Delete(key.view());
      }
    }
    stored_.Add(group, partition->key());
    MarkSaved(*partition);
  }
  if (cache_->changes.size() == 0) cache_->changed_rows = 0;
}

void SortedTable::MarkSaved(Partition& partition) {
  partition.is_changed = false;
  for (auto row = partition.rows.begin(); row != partition.rows.end();) {
    row->second.is_changed = false;
    row->second.may_be_stored = true;
    if (!row->second.exists) Account(partition, -BytesOf(*row));
    row = row->second.exists ? std::next(row) : partition.rows.erase(row);
  }
  if (!partition.rows.empty() || IsWorthKeepingEmpty(partition)) return;
  cached_bytes_ -= partition.bytes;
  cache_->partitions.erase(cache_->partitions.find(Cache::Probe{partition.key(), partition.hash}));
}

bool SortedTable::IsWorthKeepingEmpty(const Partition& partition) const {
  return !partition.floor.empty() && epoch() - partition.last_used < kEpochsToKeepAFloor;
}

void SortedTable::DropDead() {
  cache_->changes.Clear();
  absl::erase_if(cache_->partitions, [&](const Cache::Owned& partition) {
    for (auto row = partition->rows.begin(); ttl() > 0ms && row != partition->rows.end();) {
      // A stored row is no newer than the cached one, so it has expired too.
      const bool is_expired = IsExpired(row->second.written);
      if (is_expired) Account(*partition, -BytesOf(*row));
      row = is_expired ? partition->rows.erase(row) : std::next(row);
    }
    const bool is_dead = partition->rows.empty() && !IsWorthKeepingEmpty(*partition);
    if (is_dead) {
      cached_bytes_ -= partition->bytes;
    } else if (partition->rows.empty()) {
      partition->is_changed = false;
    } else if (partition->is_changed) {
      cache_->changes.Add(*partition);
    }
    return is_dead;
  });
  if (cache_->changes.size() == 0) cache_->changed_rows = 0;
}

void SortedTable::EvictHalf() {
  CHECK(cache_->changes.size() == 0, "an eviction would lose changes");
  AgeHistogram ages;
  for (const auto& partition : cache_->partitions) ages.Add(epoch() - partition->last_used, partition->bytes);
  absl::erase_if(cache_->partitions, [&](const Cache::Owned& partition) {
    if (!ages.Evicts(epoch() - partition->last_used, partition->bytes)) return false;
    if (!IsWorthKeepingEmpty(*partition)) {
      cached_bytes_ -= partition->bytes;
      return true;
    }
    Account(*partition, kPartitionOverhead + partition->key().size() - partition->bytes);
    partition->rows.clear();
    partition->cached = Partition::Cached::kSome;
    return false;
  });
  is_complete_ = false;
}

}  // namespace millrace
