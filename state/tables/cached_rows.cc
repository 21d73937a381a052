#include "state/tables/cached_rows.h"

#include <absl/container/btree_map.h>

#include <algorithm>
#include <string>

namespace millrace {
namespace {

// A page's place in the tree, at the tree's mean load.
constexpr size_t kBytesPerTreeEntry = 72;

// The least key that a page may hold.
struct Separator {
  explicit Separator(std::string_view key) : head(SearchKey(key).head), bytes(key) {}

  uint64_t head;
  std::string bytes;
};

struct SeparatorOrder {
  using is_transparent = void;
  bool operator()(const auto& left, const auto& right) const {
    return left.head != right.head ? left.head < right.head : std::string_view(left.bytes) < right.bytes;
  }
};

// The shortest beginning of `later` that sorts after `earlier`. A key may be a whole wide row.
std::string ShortestBetween(std::string_view earlier, std::string_view later) {
  return {later.begin(), std::ranges::mismatch(earlier, later).in2 + 1};
}

bool ScanPage(const RowPage& page, size_t index, absl::FunctionRef<bool(const CachedRow&)> visit) {
  for (; index < page.size(); ++index) {
    if (!visit(page[index])) return false;
  }
  return true;
}

}  // namespace

// The first page's separator is empty. Between calls there are at least two pages, and none is empty.
struct CachedRows::Tree {
  // A queue is used only at its ends, so those are tried first.
  auto Find(const SearchKey& key) {
    if (const auto last = std::prev(pages.end()); !SeparatorOrder()(key, last->first)) return last;
    if (SeparatorOrder()(key, std::next(pages.begin())->first)) return pages.begin();
    return std::prev(pages.upper_bound(key));
  }

  absl::btree_map<Separator, RowPage, SeparatorOrder> pages;
  size_t bytes = 0;
};

CachedRows::CachedRows() = default;
CachedRows::~CachedRows() = default;

size_t CachedRows::TreeBytes() const { return tree_->bytes; }

RowPage& CachedRows::PageOf(const SearchKey& key) { return tree_ ? tree_->Find(key)->second : page_; }

void CachedRows::Edit(RowPage& page, auto change) {
  const size_t before = page.HeapBytes();
  change();
  if (tree_) tree_->bytes += page.HeapBytes() - before;
}

std::optional<CachedRow> CachedRows::Find(std::string_view key) const {
  const SearchKey wanted(key);
  const RowPage& page = tree_ ? tree_->Find(wanted)->second : page_;
  const RowPage::Place place = page.Search(wanted);
  if (!place.is_found) return std::nullopt;
  return page[place.index];
}

std::string_view CachedRows::FirstKey() const { return (tree_ ? tree_->pages.begin()->second : page_).KeyAt(0); }

bool CachedRows::Scan(std::string_view from, absl::FunctionRef<bool(const CachedRow&)> visit) const {
  const SearchKey first(from);
  if (!tree_) return ScanPage(page_, from.empty() ? 0 : page_.Search(first).index, visit);
  auto page = tree_->Find(first);
  for (size_t index = page->second.Search(first).index; page != tree_->pages.end(); ++page) {
    if (!ScanPage(page->second, std::exchange(index, 0), visit)) return false;
  }
  return true;
}

std::optional<CachedRows::Former> CachedRows::Put(CachedRow row) {
  const SearchKey key(row.key);
  RowPage& page = PageOf(key);
  const RowPage::Place place = page.Search(key);
  std::optional<Former> former;
  if (place.is_found) {
    const CachedRow old = page[place.index];
    former = {old.is_changed, old.may_be_stored};
    row.may_be_stored |= old.may_be_stored;
    if (page.TryOverwrite(place.index, row)) return former;
    Edit(page, [&] { page.Erase(place.index); });
  }
  if (page.HasRoomFor(row)) {
    Edit(page, [&] { page.Insert(place.index, row); });
  } else {
    InsertBySplitting(row);
  }
  return former;
}

// A row after all others of its page begins a new one, so rows that come in order leave full pages and move nothing.
void CachedRows::InsertBySplitting(const CachedRow& row) {
  if (!tree_) {
    tree_ = std::make_unique<Tree>();
    AddPage("", std::move(page_));
  }
  const SearchKey key(row.key);
  while (true) {
    RowPage& page = PageOf(key);
    const size_t index = page.Search(key).index;
    if (page.HasRoomFor(row)) return Edit(page, [&] { page.Insert(index, row); });
    if (index == page.size()) {
      AddPage(ShortestBetween(page.KeyAt(index - 1), row.key), {});
      continue;
    }
    const size_t cut = page.size() / 2;
    const std::string separator = ShortestBetween(cut > 0 ? page.KeyAt(cut - 1) : row.key, page.KeyAt(cut));
    RowPage rest;
    Edit(page, [&] { rest = page.SplitOff(cut); });
    AddPage(separator, std::move(rest));
  }
}

void CachedRows::AddPage(std::string_view separator, RowPage page) {
  tree_->bytes += kBytesPerTreeEntry + separator.size() + page.HeapBytes();
  tree_->pages.emplace(Separator(separator), std::move(page));
}

std::optional<CachedRows::Former> CachedRows::Erase(std::string_view key) {
  const SearchKey wanted(key);
  RowPage& page = PageOf(wanted);
  const RowPage::Place place = page.Search(wanted);
  if (!place.is_found) return std::nullopt;
  const CachedRow old = page[place.index];
  Edit(page, [&] { page.Erase(place.index); });
  if (tree_ && page.empty()) RemoveEmptyPage(wanted);
  return Former{old.is_changed, old.may_be_stored};
}

void CachedRows::RemoveEmptyPage(const SearchKey& key) {
  auto& pages = tree_->pages;
  auto removed = tree_->Find(key);
  if (removed == pages.begin()) {
    ++removed;
    pages.begin()->second = std::move(removed->second);
  }
  tree_->bytes -= kBytesPerTreeEntry + removed->first.bytes.size();
  pages.erase(removed);
  if (pages.size() > 1) return;
  page_ = std::move(pages.begin()->second);
  tree_.reset();
}

void CachedRows::Clear() {
  page_ = {};
  tree_.reset();
}

void CachedRows::TakeChanges(absl::FunctionRef<void(const CachedRow&)> visit) {
  if (!tree_) return page_.TakeChanges(visit);
  for (auto& [separator, page] : tree_->pages) page.TakeChanges(visit);
}

}  // namespace millrace
