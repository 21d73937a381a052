#pragma once

#include "connectors/capture/dialect.h"

// Questions about the order of a table's chunk key. Only the database compares keys, since only it knows their
// collation. Each needs a transaction.
namespace millrace::connectors::capture {

// The text of each column. As a bound, an empty key is none.
using Key = std::vector<std::string>;

inline Key KeyOf(const google::protobuf::RepeatedPtrField<std::string>& stored) {
  return {stored.begin(), stored.end()};
}
Key KeyOf(Cells cells);

// The key of the last of the first `rows` rows above `lower`. It is `upper` if there are fewer rows up to that.
Key EndOfRows(jdbc::Session& session, const TableAccess& table, const Key& lower, const Key& upper, int64_t rows);
// The cells of the rows above `lower`, up to `upper`.
jdbc::TextRows RowsBetween(jdbc::Session& session, const TableAccess& table, const Key& lower, const Key& upper);
// The bytes in those of their values that may be long.
uint64_t BytesBetween(jdbc::Session& session, const TableAccess& table, const Key& lower, const Key& upper);
// For each key, how many of the ascending bounds are below it.
std::vector<size_t> CountBoundsBelow(jdbc::Session& session, const TableAccess& table, std::span<const Key> keys,
                                     std::span<const Key> bounds);

// The columns by which a table is cut into chunks. `is_usable` says whether one is NOT NULL and has an exact order.
// Throws kEnvironment if there are none.
std::vector<std::string> ChooseChunkKey(const CaptureTable& options, std::vector<std::string> primary_key,
                                        const std::function<bool(const std::string&)>& is_usable,
                                        std::string_view description);

}  // namespace millrace::connectors::capture
