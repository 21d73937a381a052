#include "state/tables/page_cache.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>

#include "state/keyed_store.h"

// Under a TTL an entry lives for as long as it is written, but most of its pages are not written with it. So pages are
// stamped with a time in the future, their lease, and a row beside them records it. When the entry is written too near
// to that time, all its pages are written again with a later one. With a TTL of a day:
//   Monday noon      the list outgrows its entry     the lease is until Wednesday noon
//   Tuesday 13:00    the entry is written            the lease is renewed until Thursday 13:00
// The pages of an entry that has expired are never read, and compaction removes them a TTL after their lease.
namespace millrace {
namespace {

constexpr std::string_view kLeaseSortKey("\0", 1);
constexpr char kPageSortKeyHead = 1;
// Compaction goes by the clock, and a task that is held up by the time of its last batch.
constexpr Millis kLeastLeaseMargin = 1h;

constexpr size_t kCachedPageOverhead = 160;
constexpr size_t kPageBytesBetweenChecks = 256 << 10;
// So much is kept whatever the budget says, so that the pages of one operation stay.
constexpr size_t kLeastPageBytes = 1 << 20;
// A run of pages is worth a file as soon as a run of small rows of the same size is.
constexpr size_t kBytesOfSmallRow = 512;

void EncodePageRow(WallTime stamp, const ListPage& page, Buffer& out) {
  out.Clear();
  out.AppendVarint(stamp.millis());
  out.AppendFixed(page.height());
  out.Append(page.bytes());
}

ListPage DecodePage(std::string_view bytes) {
  ByteReader in(bytes);
  const auto height = in.ReadFixed<uint8_t>();
  return ListPage(height, in.rest());
}

}  // namespace

// The pages of one entry.
class PageCache::Owner final : public PageStore {
 public:
  using Key = std::pair<uint64_t, uint64_t>;
  struct Cached {
    std::shared_ptr<ListPage> page;
    size_t bytes = 0;
    uint64_t last_used = 0;
    bool is_changed = false;
    bool is_stored = true;
  };

  Owner(PageCache& cache, std::string prefix) : prefix(std::move(prefix)), cache_(cache) {}

  PageId Add(std::shared_ptr<ListPage> page) override {
    const PageId id{cache_.store_.generation(), cache_.next_number_++};
    pages[KeyOf(id)].is_stored = false;
    Write(id, std::move(page));
    return id;
  }

  std::shared_ptr<ListPage> Read(PageId id) override {
    if (const auto found = pages.find(KeyOf(id)); found != pages.end()) {
      found->second.last_used = ++cache_.uses_;
      return found->second.page;
    }
    const std::optional<std::string> row = cache_.store_.database().Get(RowKeyOf(KeyOf(id)));
    CHECK(row.has_value(), "a page of a list is missing from the state");
    auto page = std::make_shared<ListPage>(DecodePage(StoredValue::Parse(*row).bytes));
    Keep(pages[KeyOf(id)], page);
    return page;
  }

  void Write(PageId id, std::shared_ptr<ListPage> page) override {
    Cached& cached = pages[KeyOf(id)];
    cached.is_changed = true;
    cache_.has_changes_ = true;
    Keep(cached, std::move(page));
  }

  void Remove(PageId id) override {
    const auto found = pages.find(KeyOf(id));
    if (found == pages.end() || found->second.is_stored) {
      cache_.deleted_keys_.push_back(RowKeyOf(KeyOf(id)));
      cache_.has_changes_ = true;
    }
    if (found == pages.end()) return;
    cache_.Account(-found->second.bytes);
    pages.erase(found);
  }

  size_t HeapBytes() const override { return 0; }

  std::string RowKeyOf(Key key) const {
    Buffer row_key;
    row_key.Append(prefix);
    row_key.Append(kPageSortKeyHead);
    row_key.AppendFixed(__builtin_bswap64(key.first));
    row_key.AppendFixed(__builtin_bswap64(key.second));
    return std::string(row_key.view());
  }

  const std::string prefix;
  absl::flat_hash_map<Key, Cached> pages;
  // No page has an earlier stamp. It is Never for pages that do not expire, and long past if there is no lease.
  WallTime lease;

 private:
  static Key KeyOf(PageId id) { return {id.generation, id.number}; }

  // It may evict any page, this one too.
  void Keep(Cached& cached, std::shared_ptr<ListPage> page) {
    const size_t bytes = kCachedPageOverhead + page->HeapBytes();
    if (bytes > cached.bytes) cache_.bytes_since_check_ += bytes - cached.bytes;
    cache_.Account(bytes - cached.bytes);
    cached.page = std::move(page);
    cached.bytes = bytes;
    cached.last_used = ++cache_.uses_;
    cache_.TrimIfOverBudget();
  }

  PageCache& cache_;
};

PageCache::PageCache(KeyedStore& store, TableId table, Millis ttl, size_t& table_bytes)
    : store_(store), table_(table), ttl_(ttl), table_bytes_(table_bytes) {}

PageCache::~PageCache() = default;

std::shared_ptr<PageStore> PageCache::StoreOf(KeyGroup group, std::string_view key) { return OwnerOf(group, key); }

const std::shared_ptr<PageCache::Owner>& PageCache::OwnerOf(KeyGroup group, std::string_view key) {
  if (const auto found = owners_.find(key); found != owners_.end()) return found->second;
  Buffer prefix;
  AppendPartitionPrefix(group, table_, key, prefix);
  auto owner = std::make_shared<Owner>(*this, std::string(prefix.view()));
  if (ttl_ == 0ms) {
    owner->lease = WallTime::Never();
  } else if (const auto row = store_.database().Get(owner->prefix + std::string(kLeaseSortKey))) {
    const WallTime stamp = StoredValue::Parse(*row).written;
    owner->lease = stamp == WallTime() ? WallTime::Never() : stamp;
  }
  return owners_.emplace(key, std::move(owner)).first->second;
}

void PageCache::Outlive(KeyGroup group, std::string_view key, WallTime written) {
  if (ttl_ == 0ms) return;
  Owner& owner = *OwnerOf(group, key);
  const Millis margin = std::max(ttl_, kLeastLeaseMargin);
  const WallTime needed = written == WallTime() ? WallTime::Never() : written + margin;
  if (owner.lease >= needed) return;
  owner.lease = needed + margin;
  Renew(owner, owner.lease == WallTime::Never() ? WallTime() : owner.lease);
}

void PageCache::Renew(Owner& owner, WallTime stamp) {
  WriteChanges();
  const auto row = store_.database().ScanPartition(owner.prefix, {&kPageSortKeyHead, 1});
  Buffer value;
  value.AppendVarint(stamp.millis());
  const size_t stamp_bytes = value.size();
  auto run = store_.WriteRun(0);
  run->Put(owner.prefix + std::string(kLeaseSortKey), value.view());
  for (size_t bytes = 0; row->Valid(); row->Next()) {
    value.Resize(stamp_bytes);
    value.Append(StoredValue::Parse(row->value()).bytes);
    run->Put(row->key(), value.view());
    bytes += value.size();
    if (bytes < kLeastPageBytes) continue;
    run->Commit();
    run = store_.WriteRun(0);
    bytes = 0;
  }
  run->Commit();
}

// It does not follow the lists, since compaction may have removed some pages of an entry that has expired.
void PageCache::EraseAll(KeyGroup group, std::string_view key) {
  Owner& owner = *OwnerOf(group, key);
  for (const auto& [id, cached] : owner.pages) Account(-cached.bytes);
  owner.pages.clear();
  if (ttl_ > 0ms) owner.lease = WallTime();
  if (!store_.has_database()) return;
  for (const auto row = store_.database().ScanPartition(owner.prefix, kLeaseSortKey); row->Valid(); row->Next()) {
    deleted_keys_.emplace_back(row->key());
    has_changes_ = true;
  }
}

void PageCache::WriteChanges() {
  if (!std::exchange(has_changes_, false)) return;
  struct Change {
    const ListPage* page = nullptr;  // Null for a deletion.
    WallTime stamp;
  };
  std::map<std::string, Change> changes;
  for (std::string& key : std::exchange(deleted_keys_, {})) changes.try_emplace(std::move(key));
  size_t bytes = 0;
  const WallTime now = store_.clock().Now();
  for (const auto& [key, owner] : owners_) {
    const WallTime stamp = owner->lease == WallTime::Never() ? WallTime() : std::max(owner->lease, now);
    for (auto& [id, cached] : owner->pages) {
      if (!std::exchange(cached.is_changed, false)) continue;
      changes[owner->RowKeyOf(id)] = {cached.page.get(), stamp};
      cached.is_stored = true;
      bytes += cached.page->bytes().size();
    }
  }
  if (changes.empty()) return;

  const auto run = store_.WriteRun(changes.size() + bytes / kBytesOfSmallRow);
  Buffer value;
  for (const auto& [key, change] : changes) {
    if (change.page == nullptr) {
      run->Delete(key);
    } else {
      EncodePageRow(change.stamp, *change.page, value);
      run->Put(key, value.view());
    }
  }
  run->Commit();
}

void PageCache::EvictHalf() {
  CHECK(!has_changes_, "an eviction would lose changes");
  std::vector<uint64_t> uses;
  for (const auto& [key, owner] : owners_) {
    for (const auto& [id, cached] : owner->pages) uses.push_back(cached.last_used);
  }
  if (uses.empty()) return;
  const auto median = uses.begin() + std::ssize(uses) / 2;
  std::ranges::nth_element(uses, median);
  for (const auto& [key, owner] : owners_) {
    absl::erase_if(owner->pages, [&](const auto& each) {
      const bool evicts = each.second.last_used <= *median;
      if (evicts) Account(-each.second.bytes);
      return evicts;
    });
  }
}

void PageCache::DropUnused() {
  // An owner that is made anew reads its lease, which must not be one that is about to be deleted.
  if (!deleted_keys_.empty()) return;
  std::erase_if(owners_, [](const auto& each) { return each.second.use_count() == 1 && each.second->pages.empty(); });
}

// A decrease is passed modulo 2^64.
void PageCache::Account(size_t added_bytes) {
  bytes_ += added_bytes;
  table_bytes_ += added_bytes;
}

void PageCache::TrimIfOverBudget() {
  if (bytes_since_check_ < kPageBytesBetweenChecks) return;
  bytes_since_check_ = 0;
  if (bytes_ <= kLeastPageBytes || !store_.IsOverBudget()) return;
  WriteChanges();
  EvictHalf();
}

TableSpec PageCache::WithPages(TableSpec spec) {
  if (!spec.migration.rewrite) return spec;
  spec.migration.rewrite = [of_entries = spec.migration](const ColumnMap& map, std::string& sort_key,
                                                         std::string& value) {
    if (sort_key.empty()) return of_entries.rewrite(map, sort_key, value);
    if (sort_key == kLeaseSortKey || !of_entries.rewrite_item) return;
    const ListPage page = PagedList::Rewritten(
        DecodePage(value), [&](std::string_view item) { return of_entries.rewrite_item(map, item); });
    value.assign(1, static_cast<char>(page.height())).append(page.bytes());
  };
  return spec;
}

}  // namespace millrace
