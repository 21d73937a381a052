#pragma once

#include <optional>
#include <string>
#include <vector>

#include "state/sorted_table.h"

namespace millrace {

// The rows that one input of a join has brought, by join key, in the value encoding.
class JoinSide {
 public:
  struct Row {
    std::string_view bytes;
    uint64_t copies = 1;
    uint64_t matches = 0;  // On the other side, for each copy.
  };

  // Rows that are never retracted and need no count of matches are appended in chunks, without a read. Otherwise each
  // distinct row is a sort key.
  JoinSide(KeyedStore& store, TableSpec spec, bool is_counted);

  void Add(std::string_view key, std::string_view row, uint64_t matches);
  void Retract(std::string_view key, std::string_view row);
  // Returns the count as it was.
  uint64_t AddMatches(std::string_view key, std::string_view row, int64_t change);

  // Visits a key's rows from a position on, which is empty at first. Once the visitor has returned false, it stops at
  // the next point from which it can go on, and returns that position.
  std::optional<std::string> Scan(std::string_view key, std::string_view position,
                                  absl::FunctionRef<bool(const Row&)> visit);
  // Requires a counted side.
  void ScanAll(absl::FunctionRef<void(const Row&)> visit);

 private:
  static Row Parse(std::string_view bytes, std::string_view counts);
  Row Find(SortedTable::Partition& rows, std::string_view row);
  void Store(SortedTable::Partition& rows, const Row& row);

  SortedTable table_;
  bool is_counted_;
  Buffer scratch_;
};

}  // namespace millrace
