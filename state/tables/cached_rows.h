#pragma once

#include <absl/functional/function_ref.h>

#include <memory>
#include <optional>

#include "state/tables/row_page.h"

namespace millrace {

// The rows that a SortedTable holds in memory for one partition, in the order of their keys. Most partitions have a few
// rows, which lie in one RowPage. A larger one has a B-tree of pages. Views are as for a RowPage.
class CachedRows {
 public:
  CachedRows();
  ~CachedRows();

  bool empty() const { return page_.empty() && !tree_; }
  size_t HeapBytes() const { return tree_ ? TreeBytes() : page_.HeapBytes(); }
  void Prefetch() const { page_.Prefetch(); }

  std::optional<CachedRow> Find(std::string_view key) const;
  // Requires that there is a row.
  std::string_view FirstKey() const;
  // Visits the rows from that key on while the visitor returns true, and returns whether it always has.
  bool Scan(std::string_view from, absl::FunctionRef<bool(const CachedRow&)> visit) const;

  // The flags of a row that has been replaced or erased.
  struct Former {
    bool is_changed = false;
    bool may_be_stored = false;
  };
  // A row that replaces one that may be stored may be stored too.
  std::optional<Former> Put(CachedRow row);
  std::optional<Former> Erase(std::string_view key);
  void Clear();
  // Visits the changed rows in order, and counts them as stored from then on.
  void TakeChanges(absl::FunctionRef<void(const CachedRow&)> visit);

 private:
  struct Tree;

  size_t TreeBytes() const;
  RowPage& PageOf(const SearchKey& key);
  void Edit(RowPage& page, auto change);
  void InsertBySplitting(const CachedRow& row);
  void AddPage(std::string_view separator, RowPage page);
  void RemoveEmptyPage(const SearchKey& key);

  RowPage page_;  // Empty while there is a tree.
  std::unique_ptr<Tree> tree_;
};

}  // namespace millrace
