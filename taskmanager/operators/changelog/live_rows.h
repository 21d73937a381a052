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

  void Add(std::string_view key, std::string_view row, std::string_view age);
  // Removes the first copy of the row, and returns its age. Nothing if there is none.
  std::optional<std::string> Remove(std::string_view key, std::string_view row);

  // The key's first row as the value, and its age as the sort key.
  std::optional<SortedTable::Row> First(std::string_view key);
  bool HasDifferentRows(std::string_view key);

 private:
  SortedTable by_age_;
  SortedTable by_content_;  // Sorted by the row and then its age.
};

}  // namespace millrace
