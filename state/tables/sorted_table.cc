#include "state/tables/sorted_table.h"

#include <absl/cleanup/cleanup.h>

#include <array>

#include "state/keyed_store.h"
#include "state/tables/change_list.h"
#include "state/tables/keyed_set.h"
#include "state/tables/sorted_partition.h"

namespace millrace {
namespace {

using Cached = SortedTable::Partition::Cached;

// Nothing is loaded ahead for a partition that has this much in the cache.
constexpr size_t kLargestLoadedPartition = 1 << 20;
// A call to the database takes as long as loading this much. A seek reads a block of each file that has some of the
// partition, and a lookup at most one in all.
constexpr size_t kCreditPerSeek = 8 << 10;
constexpr size_t kCreditPerLookup = 2 << 10;
constexpr size_t kFirstCredit = 2 * kCreditPerSeek;
// A scan must seek anyway, so it loads ahead at once. Lookups do once they have cost as much as that will.
constexpr size_t kCreditToLoadForLookups = 2 * kFirstCredit;
// To pass fewer keys is cheaper than to seek past them.
constexpr size_t kLeastKeysOfGap = 16;
// A partition counts as a busy queue if it has lost this many stored rows, and was used this recently.
constexpr size_t kLeastDeletionsOfQueue = 256;
constexpr uint32_t kEpochsOfBusyQueue = 1024;
constexpr size_t kLeastEmptyPartitionsToDrop = 1024;

// With what a page adds.
size_t LoadedBytes(const Database::Cursor& row) { return 2 * (row.key().size() + row.value().size()); }

void AddCredit(SortedTable::Partition& partition, size_t bytes) {
  partition.load_credit = std::min(partition.load_credit + bytes, kLargestLoadedPartition);
}

}  // namespace

struct SortedTable::Cache {
  ~Cache() {
    partitions.Clear([](Partition& partition) { partition.Destroy(); });
  }

  KeyedSet<Partition> partitions;
  ChangeList<Partition> changes;
  size_t changed_rows = 0;
  size_t empty_partitions = 0;  // About how many have been left without rows since the last DropEmpty.
};

SortedTable::SortedTable(KeyedStore& store, TableSpec spec)
    : Table(store, std::move(spec)),
      cache_(std::make_unique<Cache>()),
      stored_rows_(store, StoredKeyFilter::Of::kRows) {}

SortedTable::~SortedTable() = default;

// Every change of a partition's size goes through here.
void SortedTable::Edit(Partition& partition, auto change) {
  const size_t before = partition.bytes();
  change();
  cached_bytes_ += partition.bytes() - before;
}

SortedTable::Partition& SortedTable::Find(std::string_view partition_key) {
  const uint64_t hash = HashBytes(partition_key);
  return *Find(partition_key, hash, store().key_groups().OfHash(hash), true);
}

SortedTable::Partition& SortedTable::Find(std::string_view partition_key, KeyGroup group) {
  return *Find(partition_key, HashBytes(partition_key), group, true);
}

SortedTable::Partition* SortedTable::FindUnlessEmpty(std::string_view partition_key) {
  const uint64_t hash = HashBytes(partition_key);
  return Find(partition_key, hash, store().key_groups().OfHash(hash), false);
}

SortedTable::Partition* SortedTable::FindUnlessEmpty(std::string_view partition_key, KeyGroup group) {
  return Find(partition_key, HashBytes(partition_key), group, false);
}

SortedTable::Partition* SortedTable::Find(std::string_view partition_key, uint64_t hash, KeyGroup group,
                                          bool even_if_empty) {
  CountScanned();
  Partition* partition = cache_->partitions.Find({hash, partition_key});
  if (partition == nullptr) {
    CheckOwned(group);
    const bool may_be_stored = MayBeStored(group, partition_key);
    if (!may_be_stored && !even_if_empty) return nullptr;
    partition = Partition::Create(partition_key, group, may_be_stored ? Cached::kSome : Cached::kWhole);
    partition->load_credit = kFirstCredit;
    cache_->partitions.Insert(hash, partition);
    ++cache_->empty_partitions;
    cached_bytes_ += partition->bytes();
  }
  partition->last_used = epoch();
  return partition;
}

// Each pass asks for what the next one reads, so the waits for memory overlap.
void SortedTable::PrefetchRun(size_t begin, size_t end, KeyAt key_at) const {
  const KeyedSet<Partition>& partitions = cache_->partitions;
  if (!partitions.IsWorthPrefetching()) return;
  std::array<uint64_t, kPrefetchedKeys> hashes;
  std::array<const Partition*, kPrefetchedKeys> guesses;
  for (size_t i = 0; i < end - begin; ++i) {
    hashes[i] = HashBytes(key_at(begin + i));
    partitions.PrefetchSlot(hashes[i]);
  }
  for (size_t i = 0; i < end - begin; ++i) {
    guesses[i] = partitions.Guess(hashes[i]);
    __builtin_prefetch(guesses[i]);
  }
  for (size_t i = 0; i < end - begin; ++i) {
    if (guesses[i] != nullptr) guesses[i]->rows.Prefetch();
  }
}

void SortedTable::CheckUsable(const Partition& partition) const {
  CheckHandle(partition.last_used);
  DCHECK(!is_scanning_, "a visitor uses the table that it visits");
}

std::optional<std::string_view> SortedTable::Get(Partition& partition, std::string_view sort_key) {
  CheckUsable(partition);
  std::optional<CachedRow> row = partition.rows.Find(sort_key);
  if (!row && partition.cached != Cached::kWhole) {
    Load(partition, sort_key);
    row = partition.rows.Find(sort_key);
  }
  if (!row || IsExpired(row->written)) return std::nullopt;
  return row->value;
}

// Caches the row if the database has it.
void SortedTable::Load(Partition& partition, std::string_view sort_key) {
  if (partition.load_credit >= kCreditToLoadForLookups) LoadAhead(partition);
  if (partition.StretchAt(sort_key).is_gap || partition.Overrides(sort_key)) return;
  Buffer key = PrefixOf(partition);
  key.Append(sort_key);
  if (!stored_rows_.MayHave(partition.group(), key.view())) return;
  AddCredit(partition, kCreditPerLookup);
  if (const std::optional<std::string> stored = store().database().Get(key.view())) {
    CacheStored(partition, sort_key, *stored);
  } else {
    stored_rows_.NoteAbsence(partition.group(), id());
  }
}

void SortedTable::CacheStored(Partition& partition, std::string_view sort_key, std::string_view stored) {
  const StoredValue value = StoredValue::Parse(stored);
  Edit(partition, [&] { partition.rows.Put({sort_key, value.bytes, value.written, false, true}); });
}

void SortedTable::Put(Partition& partition, std::string_view sort_key, std::string_view value) {
  CheckUsable(partition);
  if (partition.rows.empty() && cache_->empty_partitions > 0) --cache_->empty_partitions;
  Edit(partition, [&] {
    const bool was_erased = partition.HasErased() && partition.stored().erased.Erase(sort_key);
    const bool may_be_stored = was_erased || partition.cached != Cached::kWhole;
    const auto former = partition.rows.Put({sort_key, value, WriteTime(), true, may_be_stored});
    if (!former || !former->is_changed) ++cache_->changed_rows;
  });
  changed_bytes_ += sort_key.size() + value.size();
  MarkChanged(partition);
}

void SortedTable::Erase(Partition& partition, std::string_view sort_key) {
  CheckUsable(partition);
  Edit(partition, [&] {
    const auto former = partition.rows.Erase(sort_key);
    if (former && partition.rows.empty()) ++cache_->empty_partitions;
    const bool may_be_stored = former ? former->may_be_stored : partition.cached != Cached::kWhole;
    if (!may_be_stored || partition.stored().erased.Put({.key = sort_key})) return;
    ++partition.stored().deletions;
    ++cache_->changed_rows;
    MarkChanged(partition);
  });
}

bool SortedTable::ScanCached(Partition& partition, std::string_view from, Until until, auto visit) {
  std::vector<std::string> expired;
  bool goes_on = true;
  partition.rows.Scan(from, [&](const CachedRow& row) {
    if (until && row.key >= *until) return false;
    CountScanned();
    if (IsExpired(row.written)) {
      expired.emplace_back(row.key);
    } else {
      goes_on = visit(row);
    }
    return goes_on;
  });
  DropExpired(partition, expired);
  return goes_on;
}

void SortedTable::ScanRows(Partition& partition, std::string_view from, auto visit) {
  CheckUsable(partition);
  is_scanning_ = true;
  const absl::Cleanup end_scan = [this] { is_scanning_ = false; };
  if (partition.cached != Cached::kWhole) LoadAhead(partition);
  if (partition.cached == Cached::kWhole) {
    ScanCached(partition, from, std::nullopt, visit);
    return;
  }
  for (std::optional<std::string> at(from); at;) {
    auto [is_gap, until] = partition.StretchAt(*at);
    if (!(is_gap ? ScanCached(partition, *at, until, visit) : ScanMerged(partition, *at, until, visit))) return;
    at = std::move(until);
  }
}

void SortedTable::Scan(Partition& partition, std::string_view from, Visitor visit) {
  ScanRows(partition, from, [&](const CachedRow& row) { return visit(row.key, row.value); });
}

void SortedTable::NoteNoneBefore(Partition& partition, std::string_view sort_key) {
  const std::optional<std::string> first_unknown = partition.FirstUnknown();
  if (!first_unknown || *first_unknown >= sort_key) return;
  const Gaps::Stretch there = partition.StretchAt(sort_key);
  Edit(partition, [&] { partition.stored().gaps.Replace(there.is_gap ? Until(there.until) : sort_key); });
}

WallTime SortedTable::FirstExpiry(Partition& partition) {
  if (ttl() == 0ms) return WallTime::Never();
  WallTime oldest = WriteTime();
  ScanRows(partition, "", [&](const CachedRow& row) {
    oldest = std::min(oldest, row.written);
    return true;
  });
  return oldest + ttl();
}

std::optional<SortedTable::Row> SortedTable::First(Partition& partition, std::string_view from) {
  std::optional<Row> first;
  ScanRows(partition, from, [&](const CachedRow& row) {
    first = Row{std::string(row.key), std::string(row.value)};
    return false;
  });
  return first;
}

// A stored row is no newer than the cached one, so it has expired too.
void SortedTable::DropExpired(Partition& partition, std::span<const std::string> sort_keys) {
  for (const std::string& sort_key : sort_keys) Edit(partition, [&] { partition.rows.Erase(sort_key); });
}

bool SortedTable::ScanMerged(Partition& partition, std::string_view from, Until until, RowVisitor visit) {
  const Buffer prefix = PrefixOf(partition);
  const auto stored = store().database().ScanPartition(prefix.view(), from, until);
  const auto stored_key = [&] { return stored->key().substr(prefix.size()); };
  AddCredit(partition, kCreditPerSeek);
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
    if (passed >= kLeastKeysOfGap || reaches_next_gap)
      Edit(partition, [&] { partition.stored().gaps.Add(begin, end); });
    if (!ScanCached(partition, begin, end, visit)) return false;
    if (!stored->Valid()) return true;
    AddCredit(partition, LoadedBytes(*stored));
    const StoredValue value = StoredValue::Parse(stored->value());
    if (!visit({*end, value.bytes, value.written})) return false;
    begin.assign(*end).push_back('\0');
  }
}

void SortedTable::ScanAll(absl::FunctionRef<void(std::string_view, std::string_view)> visit) {
  if (is_complete_) {
    cache_->partitions.ForEach([&](const Partition& partition) {
      partition.rows.Scan("", [&](const CachedRow& row) {
        CountScanned();
        if (!IsExpired(row.written)) visit(row.key, row.value);
        return true;
      });
    });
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

// Loads rows from the partition's front, but no more than its reads of the database have cost so far. Partitions that
// take turns, as the key groups of a queue do, would otherwise be loaded whole for each row, and evicted before the
// next.
void SortedTable::LoadAhead(Partition& partition) {
  if (partition.load_credit < kFirstCredit || partition.rows.HeapBytes() >= kLargestLoadedPartition) return;
  if (!MayLoadAhead()) return;
  const size_t credit = std::exchange(partition.load_credit, 0);
  const Buffer prefix = PrefixOf(partition);
  size_t loaded = 0;
  std::optional<std::string> from = partition.FirstUnknown();
  for (; from && loaded < credit; from = partition.FirstUnknown()) {
    const std::optional<std::string> until = partition.StretchAt(*from).until;
    const auto stored = store().database().ScanPartition(prefix.view(), *from, until);
    const auto stored_key = [&] { return stored->key().substr(prefix.size()); };
    if (!stored->Valid() && from->empty() && !until) stored_.NoteAbsence(partition.group(), id());
    if (stored->skipped() > 0) Edit(partition, [&] { partition.stored().deletions += stored->skipped(); });
    for (; stored->Valid() && loaded < credit; stored->Next()) {
      if (!partition.Overrides(stored_key())) CacheStored(partition, stored_key(), stored->value());
      loaded += LoadedBytes(*stored);
    }
    if (!stored->Valid() && !until) {
      from.reset();
      break;
    }
    Edit(partition, [&] { partition.stored().gaps.Add(*from, stored->Valid() ? Until(stored_key()) : until); });
  }
  CountLoadedAhead(loaded);
  if (!from) partition.cached = Cached::kWhole;
}

void SortedTable::MarkChanged(Partition& partition) {
  if (!std::exchange(partition.is_changed, true)) cache_->changes.Add(partition);
}

Buffer SortedTable::PrefixOf(const Partition& partition) const {
  Buffer prefix;
  AppendPartitionPrefix(partition.group(), id(), partition.key(), prefix);
  return prefix;
}

size_t SortedTable::ChangedKeys() const { return cache_->changed_rows; }

void SortedTable::WriteChanges(KeyGroup group, Database::RunWriter& run) {
  constexpr size_t kAhead = KeyedSet<Partition>::kPrefetchDistance;
  Buffer key;
  Buffer value;
  const std::vector<Partition*> changed = cache_->changes.TakeSorted(group);
  for (size_t i = 0; i < changed.size(); ++i) {
    if (i + kAhead < changed.size()) changed[i + kAhead]->rows.Prefetch();
    WriteChanges(*changed[i], key, value, run);
    MarkSaved(*changed[i]);
  }
  if (cache_->changes.size() == 0) cache_->changed_rows = 0;
}

// A run takes its keys in order, so the deletions are merged with the rows. The buffers are scratch space.
void SortedTable::WriteChanges(Partition& partition, Buffer& key, Buffer& value, Database::RunWriter& run) {
  key.Clear();
  AppendPartitionPrefix(partition.group(), id(), partition.key(), key);
  const size_t prefix_size = key.size();
  const auto key_of = [&](std::string_view sort_key) {
    key.Resize(prefix_size);
    key.Append(sort_key);
    return key.view();
  };
  std::optional<std::string_view> next_erased;
  if (partition.HasErased()) next_erased = partition.stored().erased.FirstKey();
  const auto delete_before = [&](Until until) {
    if (!next_erased || (until && *until < *next_erased)) return;
    partition.stored().erased.Scan(*std::exchange(next_erased, {}), [&](const CachedRow& erased) {
      if (until && *until < erased.key) {
        next_erased = erased.key;
      } else {
        run.Delete(key_of(erased.key));
      }
      return !next_erased;
    });
  };
  partition.rows.TakeChanges([&](const CachedRow& row) {
    delete_before(row.key);
    value.Clear();
    value.AppendVarint(row.written.millis());
    value.Append(row.value);
    run.Put(key_of(row.key), value.view());
    stored_rows_.Add(partition.group(), key.view());
  });
  delete_before(std::nullopt);
  stored_.Add(partition.group(), partition.key());
}

void SortedTable::MarkSaved(Partition& partition) {
  partition.is_changed = false;
  if (partition.HasErased()) Edit(partition, [&] { partition.stored().erased.Clear(); });
  if (!partition.rows.empty() || IsBusyQueue(partition)) return;
  cache_->partitions.Erase(HashBytes(partition.key()), &partition);
  Free(partition);
}

void SortedTable::Free(Partition& partition) {
  cached_bytes_ -= partition.bytes();
  partition.Destroy();
}

bool SortedTable::IsBusyQueue(const Partition& partition) const {
  return partition.deletions() >= kLeastDeletionsOfQueue && epoch() - partition.last_used < kEpochsOfBusyQueue;
}

void SortedTable::Tidy() {
  if (cache_->empty_partitions >= std::max(kLeastEmptyPartitionsToDrop, cache_->partitions.size() / 2)) DropEmpty();
}

void SortedTable::DropDead() {
  if (ttl() > 0ms) {
    std::vector<std::string> expired;
    cache_->partitions.ForEach([&](Partition& partition) {
      expired.clear();
      partition.rows.Scan("", [&](const CachedRow& row) {
        if (IsExpired(row.written)) expired.emplace_back(row.key);
        return true;
      });
      DropExpired(partition, expired);
    });
  }
  DropEmpty();
}

void SortedTable::DropEmpty() {
  cache_->changes.Clear();
  cache_->partitions.RemoveIf([&](Partition& partition) {
    const bool is_empty = partition.rows.empty() && !partition.HasErased() && !IsBusyQueue(partition);
    if (is_empty) {
      Free(partition);
    } else if (partition.is_changed) {
      cache_->changes.Add(partition);
    }
    return is_empty;
  });
  cache_->empty_partitions = 0;
  if (cache_->changes.size() == 0) cache_->changed_rows = 0;
}

void SortedTable::EvictHalf() {
  CHECK(cache_->changes.size() == 0, "an eviction would lose changes");
  AgeHistogram ages;
  cache_->partitions.ForEach(
      [&](const Partition& partition) { ages.Add(epoch() - partition.last_used, partition.bytes()); });
  cache_->partitions.RemoveIf([&](Partition& partition) {
    if (!ages.Evicts(epoch() - partition.last_used, partition.bytes())) return false;
    if (IsBusyQueue(partition)) {
      if (!partition.rows.empty()) EvictRows(partition);
      return false;
    }
    Free(partition);
    return true;
  });
  is_complete_ = false;
}

void SortedTable::EvictRows(Partition& partition) {
  const std::string first_cached(partition.rows.FirstKey());
  const std::string end_of_gap = std::min(partition.FirstUnknown().value_or(first_cached), first_cached);
  Edit(partition, [&] {
    partition.stored().gaps.Replace(end_of_gap);
    partition.rows.Clear();
  });
  partition.cached = Cached::kSome;
}

}  // namespace millrace
