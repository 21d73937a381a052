#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/data/change_batch.h"
#include "state/tables/log_table.h"
#include "state/tables/sorted_table.h"

namespace millrace {

// The rows that one input of a join has brought, by join key, in the value encoding.
class JoinSide {
 public:
  struct Row {
    std::string_view bytes;
    uint64_t copies = 1;
    uint64_t matches = 0;  // On the other side, for each copy.
  };

  // Rows that are never retracted and need no count of matches go to a log, without a read. Otherwise each distinct row
  // is a sort key.
  JoinSide(KeyedStore& store, pb::TableRole role, bool is_counted);

  // Takes the chosen rows of a batch, with the matches of each.
  void Apply(const ChangeBatch& batch, const EncodedRows& keys, const EncodedRows& values, RowList rows,
             std::span<const uint64_t> matches);
  // Returns the count as it was. Requires a counted side.
  uint64_t AddMatches(std::string_view key, std::string_view row, int64_t change);

  // For a join that asks only whether a key has any row on the other side, so that a count of matches is 0 or 1.
  // As Apply, and returns the rows that have been the first of their key to come, or the last to go.
  std::vector<uint32_t> ApplyAndListTurns(const ChangeBatch& batch, const EncodedRows& keys, const EncodedRows& values,
                                          RowList rows, std::span<const uint64_t> matches);
  // Those of the chosen rows whose key has a stored row.
  std::vector<uint32_t> WhereKeyHasRows(const EncodedRows& keys, RowList rows);
  // Returns whether it has changed. Requires a counted side.
  bool SetMatched(std::string_view key, std::string_view row, bool is_matched);

  // Takes a row of the batch and a stored one with its key. Returns whether there is room for more.
  using Visitor = absl::FunctionRef<bool(uint32_t batch_row, const Row&)>;
  // Visits the stored rows for each chosen key in turn. Soon after the visitor has run out of room it calls `drain`
  // with the row of the batch that it has reached. Only that may call AddMatches. The store may yield afterwards.
  void Probe(const EncodedRows& keys, RowList rows, Visitor visit, absl::FunctionRef<void(uint32_t)> drain);
  // Has, Scan and ScanAll require a counted side. Scan goes on while the visitor returns true.
  bool Has(std::string_view key, std::string_view row);
  void Scan(std::string_view key, absl::FunctionRef<bool(const Row&)> visit);
  void ScanAll(absl::FunctionRef<void(const Row&)> visit);

 private:
  static Row Parse(std::string_view bytes, std::string_view counts);
  void Prefetch(const EncodedRows& keys, RowList rows, size_t step) const;
  bool HasRows(std::string_view key);
  Row Find(SortedTable::Partition& rows, std::string_view row);
  void Store(SortedTable::Partition& rows, const Row& row);

  KeyedStore& store_;
  std::optional<SortedTable> counted_;
  std::optional<LogTable> log_;
  Buffer scratch_;
};

}  // namespace millrace
