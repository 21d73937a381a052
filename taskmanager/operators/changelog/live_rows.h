#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "state/keyed_store.h"
#include "state/tables/sorted_table.h"

namespace millrace {

// The live rows of each key, in the order of their ages. An age is KeyedStore::kSequenceBytes bytes of the caller's
// choice. No call costs more than a few short scans, however many rows the key has.
class LiveRows {
 public:
  explicit LiveRows(KeyedStore& store);

  // As SortedTable::Prefetch.
  void Prefetch(size_t step, size_t count, SortedTable::KeyAt key_at) const { by_age_.Prefetch(step, count, key_at); }

  // Returns the row that was the key's first until now, if it had one. It lasts until the next call.
  std::optional<std::string_view> Add(std::string_view key, std::string_view row, std::string_view age);
  // Removes the first copy of the row, and returns its age. Nothing if there is none.
  std::optional<std::string> Remove(std::string_view key, std::string_view row);

  // The key's first row as the value, and its age as the sort key.
  std::optional<SortedTable::Row> First(std::string_view key);
  bool HasDifferentRows(std::string_view key);

 private:
  size_t CountUpToTwo(SortedTable::Partition& rows);
  std::string_view ContentKey(std::string_view row, std::string_view age);

  SortedTable by_age_;
  // Sorted by the row and then its age. Most keys never have two rows, and a key's only row need not be listed.
  SortedTable by_content_;
  std::string first_age_;
  std::string first_row_;
  std::string content_key_;
};

}  // namespace millrace
