#include "state/tables/sorted_table.h"

#include <absl/cleanup/cleanup.h>
#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_set.h>

#include "state/keyed_store.h"
#include "state/tables/change_list.h"

// A partition that is not cached whole is scanned in the database, where deleted keys stay until a compaction. An
// operator that erases rows at one end and scans from there would pass more of them each time. So a partition remembers
// its gaps: ranges in which the database has no row that the cache does not know about.
//
//   stored   a b c d e f     of which a to d have been erased
//   the first scan passes four keys to find e, and notes the gap before e
//   the next scan reads the cache up to e, and the database from there
//
// Every write goes through the cache, so a gap stays true for as long as the cached rows are kept. A partition that is
// used as a queue keeps the gap before its first row even when its rows are evicted.
namespace millrace {
namespace {

constexpr size_t kLargestLoadedPartition = 1 << 20;
// What a cached row and a cached partition take besides their bytes.
constexpr size_t kRowOverhead = 120;
constexpr size_t kPartitionOverhead = 240;
// To pass fewer keys is cheaper than to seek past them.
constexpr size_t kLeastKeysOfGap = 16;
// A partition counts as a busy queue if it has lost this many stored rows, and was used this recently.
constexpr size_t kLeastDeletionsOfQueue = 256;
constexpr uint32_t kEpochsOfBusyQueue = 1024;
// Once one of so many cached rows has changed, a walk over all of them is cheaper than a search for each.
constexpr size_t kRowsPerListedChange = 16;

struct CachedRow {
  std::string value;
  WallTime written;
  bool is_changed = false;
  bool may_be_stored = false;
};

// Abseil would otherwise put its own string_view in place of the standard one.
struct BytesOrder {
  using is_transparent = void;
  bool operator()(std::string_view left, std::string_view right) const { return left < right; }
};

using CachedRows = absl::btree_map<std::string, CachedRow, BytesOrder>;

// Where each gap begins and ends. They neither overlap nor touch.
using Gaps = absl::btree_map<std::string, std::optional<std::string>, BytesOrder>;

size_t BytesOfErased(std::string_view sort_key) { return kRowOverhead / 2 + sort_key.size(); }

size_t BytesOf(const Gaps::value_type& gap) {
  return kRowOverhead + gap.first.size() + (gap.second ? gap.second->size() : 0);
}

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
  // Whether the cache has a newer word on a stored row.
  bool Overrides(std::string_view sort_key) const { return rows.contains(sort_key) || erased.contains(sort_key); }
  // The key from which the database may have rows that the cache does not know about, if there is one.
  Until FirstUnknown() const {
    if (cached == Cached::kWhole) return std::nullopt;
    if (gaps.empty() || !gaps.begin()->first.empty()) return "";
    return gaps.begin()->second;
  }

  void NoteChangedRow(std::string_view sort_key) {
    if (has_many_changes) return;
    has_many_changes = changed_keys.size() >= rows.size() / kRowsPerListedChange;
    if (has_many_changes) {
      changed_keys = std::vector<std::string>();
    } else {
      changed_keys.emplace_back(sort_key);
    }
  }
  // Visits the changed rows in order, and counts them as stored from then on.
  void TakeChangedRows(absl::FunctionRef<void(const CachedRows::value_type&)> visit) {
    const auto take = [&](CachedRows::value_type& row) {
      if (!std::exchange(row.second.is_changed, false)) return;
      row.second.may_be_stored = true;
      visit(row);
    };
    if (std::exchange(has_many_changes, false)) std::ranges::for_each(rows, take);
    std::ranges::sort(changed_keys);
    for (const std::string& sort_key : std::exchange(changed_keys, {})) {
      if (const auto row = rows.find(sort_key); row != rows.end()) take(*row);
    }
  }

  std::string key_bytes;
  uint64_t hash = 0;
  KeyGroup key_group = 0;
  Cached cached = Cached::kWhole;
  bool is_changed = false;
  bool has_many_changes = false;
  uint32_t last_used = 0;
  size_t bytes = 0;
  size_t deletions = 0;  // The deleted keys that it is known to have left in the database.
  CachedRows rows;
  // Unless there are many, so that a checkpoint of a large partition costs only what has changed in it.
  std::vector<std::string> changed_keys;
  absl::btree_set<std::string, BytesOrder> erased;  // Keys that are still to be deleted from the database.
  Gaps gaps;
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
  CountScanned();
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
    if (partition.cached == Partition::Cached::kWhole || partition.erased.contains(sort_key)) return std::nullopt;
    Buffer key = PrefixOf(partition);
    key.Append(sort_key);
    const std::optional<std::string> stored = store().database().Get(key.view());
    if (!stored) return std::nullopt;
    const StoredValue value = StoredValue::Parse(*stored);
    row = partition.rows.emplace(sort_key, CachedRow{std::string(value.bytes), value.written, false, true}).first;
    Account(partition, BytesOf(*row));
  }
  if (IsExpired(row->second.written)) return std::nullopt;
  return row->second.value;
}

void SortedTable::Put(Partition& partition, std::string_view sort_key, std::string_view value) {
  CheckUsable(partition);
  auto found = partition.rows.lower_bound(sort_key);
  if (found == partition.rows.end() || found->first != sort_key) {
    const bool was_erased = partition.erased.erase(sort_key) > 0;
    if (was_erased) Account(partition, -BytesOfErased(sort_key));
    const CachedRow fresh{.may_be_stored = was_erased || partition.cached != Partition::Cached::kWhole};
    found = partition.rows.emplace_hint(found, sort_key, fresh);
    Account(partition, BytesOf(*found));
  }
  CachedRow& row = found->second;
  const size_t capacity = row.value.capacity();
  row.value = value;
  Account(partition, row.value.capacity() - capacity);
  changed_bytes_ += sort_key.size() + value.size();
  row.written = WriteTime();
  if (!std::exchange(row.is_changed, true)) {
    ++cache_->changed_rows;
    partition.NoteChangedRow(sort_key);
  }
  MarkChanged(partition);
}

void SortedTable::Erase(Partition& partition, std::string_view sort_key) {
  CheckUsable(partition);
  const auto found = partition.rows.find(sort_key);
  const bool is_cached = found != partition.rows.end();
  const bool may_be_stored = is_cached ? found->second.may_be_stored : partition.cached != Partition::Cached::kWhole;
  if (may_be_stored && partition.erased.emplace(sort_key).second) {
    Account(partition, BytesOfErased(sort_key));
    ++partition.deletions;
    ++cache_->changed_rows;
    MarkChanged(partition);
  }
  if (is_cached) {
    Account(partition, -BytesOf(*found));
    partition.rows.erase(found);
  }
}

void SortedTable::Scan(Partition& partition, std::string_view from, Visitor visit) {
  ScanWithTimes(partition, from,
                [&](std::string_view sort_key, std::string_view value, WallTime) { return visit(sort_key, value); });
}

void SortedTable::NoteNoneBefore(Partition& partition, std::string_view sort_key) {
  if (partition.cached == Partition::Cached::kSome) ReplaceGaps(partition, sort_key);
}

WallTime SortedTable::FirstExpiry(Partition& partition) {
  if (ttl() == 0ms) return WallTime::Never();
  WallTime oldest = WriteTime();
  ScanWithTimes(partition, "", [&](std::string_view, std::string_view, WallTime written) {
    oldest = std::min(oldest, written);
    return true;
  });
  return oldest + ttl();
}

std::optional<SortedTable::Row> SortedTable::First(Partition& partition, std::string_view from) {
  std::optional<Row> first;
  Scan(partition, from, [&](std::string_view sort_key, std::string_view value) {
    first = Row{std::string(sort_key), std::string(value)};
    return false;
  });
  return first;
}

void SortedTable::ScanWithTimes(Partition& partition, std::string_view from, TimedVisitor visit) {
  CheckUsable(partition);
  is_scanning_ = true;
  const absl::Cleanup end_scan = [this] { is_scanning_ = false; };
  if (partition.cached == Partition::Cached::kSome && MayLoadAhead()) TryLoad(partition);
  if (partition.cached == Partition::Cached::kWhole) {
    ScanCached(partition, from, std::nullopt, visit);
    return;
  }
  // Each round takes either a gap, or the stretch up to the next gap.
  for (std::optional<std::string> at(from); at;) {
    const auto next = partition.gaps.upper_bound(*at);
    const Gaps::value_type* previous = next == partition.gaps.begin() ? nullptr : &*std::prev(next);
    std::optional<std::string> until;
    if (previous != nullptr && (!previous->second || *at < *previous->second)) {
      until = previous->second;
      if (!ScanCached(partition, *at, until, visit)) return;
    } else {
      if (next != partition.gaps.end()) until = next->first;
      if (!ScanMerged(partition, *at, until, visit)) return;
    }
    at = std::move(until);
  }
}

bool SortedTable::ScanCached(Partition& partition, std::string_view from, Until until, TimedVisitor visit) {
  auto row = partition.rows.lower_bound(from);
  while (row != partition.rows.end() && (!until || row->first < *until)) {
    CountScanned();
    if (IsExpired(row->second.written)) {
      // A stored row is no newer than the cached one, so it has expired too.
      Account(partition, -BytesOf(*row));
      row = partition.rows.erase(row);
      continue;
    }
    if (!visit(row->first, row->second.value, row->second.written)) return false;
    ++row;
  }
  return true;
}

bool SortedTable::ScanMerged(Partition& partition, std::string_view from, Until until, TimedVisitor visit) {
  const Buffer prefix = PrefixOf(partition);
  const auto stored = store().database().ScanPartition(prefix.view(), from, until);
  const auto stored_key = [&] { return stored->key().substr(prefix.size()); };
  for (std::string begin(from);; stored->Next()) {
    size_t passed = stored->skipped();
    while (stored->Valid() &&
           (partition.Overrides(stored_key()) || IsExpired(StoredValue::Parse(stored->value()).written))) {
      stored->Next();
      passed += 1 + stored->skipped();
    }
    CountScanned(passed + 1);
    const Until end = stored->Valid() ? Until(stored_key()) : until;
    const bool reaches_next_gap = !stored->Valid() && until;
    if (passed >= kLeastKeysOfGap || reaches_next_gap) AddGap(partition, begin, end);
    if (!ScanCached(partition, begin, end, visit)) return false;
    if (!stored->Valid()) return true;
    const StoredValue value = StoredValue::Parse(stored->value());
    if (!visit(*end, value.bytes, value.written)) return false;
    begin.assign(*end).push_back('\0');
  }
}

// The range must not overlap a gap. It is joined with those that it touches.
void SortedTable::AddGap(Partition& partition, std::string_view from, Until until) {
  if (until && *until <= from) return;
  Gaps& gaps = partition.gaps;
  std::string begin(from);
  std::optional<std::string> end(until);
  if (const auto next = until ? gaps.find(*until) : gaps.end(); next != gaps.end()) {
    Account(partition, -BytesOf(*next));
    end = next->second;
    gaps.erase(next);
  }
  if (const auto next = gaps.lower_bound(from); next != gaps.begin() && std::prev(next)->second == from) {
    const auto previous = std::prev(next);
    Account(partition, -BytesOf(*previous));
    begin = previous->first;
    gaps.erase(previous);
  }
  Account(partition, BytesOf(*gaps.emplace(std::move(begin), std::move(end)).first));
}

// Leaves the partition with one gap, which begins at its start.
void SortedTable::ReplaceGaps(Partition& partition, Until end_of_first) {
  const std::optional<std::string> end(end_of_first);
  for (const auto& gap : partition.gaps) Account(partition, -BytesOf(gap));
  partition.gaps.clear();
  AddGap(partition, "", end);
}

void SortedTable::ScanAll(absl::FunctionRef<void(std::string_view, std::string_view)> visit) {
  if (is_complete_) {
    for (const auto& partition : cache_->partitions) {
      for (const auto& [key, row] : partition->rows) {
        CountScanned();
        if (!IsExpired(row.written)) visit(key, row.value);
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
  const Until from = partition.FirstUnknown();
  if (!from) {
    partition.cached = Partition::Cached::kWhole;
    return;
  }
  const Buffer prefix = PrefixOf(partition);
  const auto stored = store().database().ScanPartition(prefix.view(), *from);
  if (!stored->Valid() && from->empty()) stored_.NoteAbsence(partition.group(), id());
  partition.deletions += stored->skipped();
  size_t loaded = 0;
  for (; stored->Valid() && loaded < kLargestLoadedPartition; stored->Next()) {
    const std::string_view sort_key = stored->key().substr(prefix.size());
    if (partition.erased.contains(sort_key)) continue;
    const StoredValue value = StoredValue::Parse(stored->value());
    const auto [row, is_new] =
        partition.rows.emplace(sort_key, CachedRow{std::string(value.bytes), value.written, false, true});
    if (is_new) Account(partition, BytesOf(*row));
    loaded += BytesOf(*row);
  }
  CountLoadedAhead(loaded);
  partition.cached = stored->Valid() ? Partition::Cached::kSomeOfMany : Partition::Cached::kWhole;
  if (stored->Valid()) ReplaceGaps(partition, stored->key().substr(prefix.size()));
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
    const auto key_of = [&](std::string_view sort_key) {
      key.Resize(prefix_size);
      key.Append(sort_key);
      return key.view();
    };
    auto erased = partition->erased.begin();
    partition->TakeChangedRows([&](const CachedRows::value_type& changed) {
      const auto& [sort_key, row] = changed;
      for (; erased != partition->erased.end() && *erased < sort_key; ++erased) run.Delete(key_of(*erased));
      value.Clear();
      value.AppendVarint(row.written.millis());
      value.Append(row.value);
      run.Put(key_of(sort_key), value.view());
    });
    for (; erased != partition->erased.end(); ++erased) run.Delete(key_of(*erased));
    stored_.Add(group, partition->key());
    MarkSaved(*partition);
  }
  if (cache_->changes.size() == 0) cache_->changed_rows = 0;
}

void SortedTable::MarkSaved(Partition& partition) {
  partition.is_changed = false;
  for (const std::string& sort_key : partition.erased) Account(partition, -BytesOfErased(sort_key));
  partition.erased.clear();
  if (!partition.rows.empty() || IsBusyQueue(partition)) return;
  cached_bytes_ -= partition.bytes;
  cache_->partitions.erase(cache_->partitions.find(Cache::Probe{partition.key(), partition.hash}));
}

bool SortedTable::IsBusyQueue(const Partition& partition) const {
  return partition.deletions >= kLeastDeletionsOfQueue && epoch() - partition.last_used < kEpochsOfBusyQueue;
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
    const bool is_empty = partition->rows.empty() && partition->erased.empty() && !IsBusyQueue(*partition);
    if (is_empty) {
      cached_bytes_ -= partition->bytes;
    } else if (partition->is_changed) {
      cache_->changes.Add(*partition);
    }
    return is_empty;
  });
  if (cache_->changes.size() == 0) cache_->changed_rows = 0;
}

void SortedTable::EvictHalf() {
  CHECK(cache_->changes.size() == 0, "an eviction would lose changes");
  AgeHistogram ages;
  for (const auto& partition : cache_->partitions) ages.Add(epoch() - partition->last_used, partition->bytes);
  absl::erase_if(cache_->partitions, [&](const Cache::Owned& partition) {
    if (!ages.Evicts(epoch() - partition->last_used, partition->bytes)) return false;
    if (IsBusyQueue(*partition) && !partition->rows.empty()) {
      EvictRows(*partition);
      return false;
    }
    cached_bytes_ -= partition->bytes;
    return true;
  });
  is_complete_ = false;
}

void SortedTable::EvictRows(Partition& partition) {
  const std::string_view first_cached = partition.rows.begin()->first;
  ReplaceGaps(partition, std::min(partition.FirstUnknown().value_or(first_cached), first_cached));
  for (const auto& row : partition.rows) Account(partition, -BytesOf(row));
  partition.rows.clear();
  partition.cached = Partition::Cached::kSome;
}

}  // namespace millrace
