#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/data/paged_list.h"
#include "state/schema/table_spec.h"
#include "state/tables/stored_key.h"

namespace millrace {

class KeyedStore;

// The pages of the PagedLists in the entries of one table. A page is a row of that table, with its entry's key as the
// partition key, and its id as the sort key.
//
// Nothing holds a handle to a page between two calls of a list. So unlike a table, this cache writes and evicts
// whenever it has to, even while one row makes an operator walk through a list that is larger than memory.
class PageCache {
 public:
  // Counts its memory in `table_bytes` too.
  PageCache(KeyedStore& store, TableId table, Millis ttl, size_t& table_bytes);
  ~PageCache();

  // The store for the lists of one entry.
  std::shared_ptr<PageStore> StoreOf(KeyGroup group, std::string_view key);
  // Under a TTL, has the entry's pages live longer than an entry that was written at this time.
  void Outlive(KeyGroup group, std::string_view key, WallTime written);
  void EraseAll(KeyGroup group, std::string_view key);

  size_t bytes() const { return bytes_; }
  // No run may be being written.
  void WriteChanges();
  // Requires that there are no changes.
  void EvictHalf();
  // Forgets the entries that have neither a list in memory nor a cached page.
  void DropUnused();

  // Has a migration of entries leave the rows of their pages alone, but for the items that it rewrites.
  static TableSpec WithPages(TableSpec spec);

 private:
  class Owner;

  const std::shared_ptr<Owner>& OwnerOf(KeyGroup group, std::string_view key);
  void Renew(Owner& owner, WallTime stamp);
  void Account(size_t added_bytes);
  void TrimIfOverBudget();

  KeyedStore& store_;
  const TableId table_;
  const Millis ttl_;
  size_t& table_bytes_;
  std::map<std::string, std::shared_ptr<Owner>, std::less<>> owners_;
  std::vector<std::string> deleted_keys_;
  bool has_changes_ = false;
  size_t bytes_ = 0;
  size_t bytes_since_check_ = 0;
  uint64_t uses_ = 0;
  uint64_t next_number_ = 0;
};

}  // namespace millrace
