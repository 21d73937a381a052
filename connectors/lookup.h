#pragma once

#include "connectors/connector.h"

// What a lookup join knows of connectors.
namespace millrace {

struct TableLookup {
  TableScan scan;
  // Physical columns by name, each with the type of the values that it is compared with.
  std::vector<Field> keys;
  bool retries_misses = false;  // If so, a cache must not remember that a key has no row.
};

struct LookupMatches {
  struct Range {
    uint32_t begin = 0;
    uint32_t end = 0;
  };

  ChangeBatch found;          // In the columns of the scan.
  std::vector<Range> ranges;  // For each key that was asked for, its rows in `found`.
};

class LookupReader {
 public:
  virtual ~LookupReader() = default;
  // The table's rows, as they are now, for each row of keys. A key with a NULL matches nothing.
  virtual LookupMatches Find(const ChangeBatch& keys) = 0;
};

// Both require a table whose traits say that it looks up. The first is for when a job is submitted.
void PrepareLookup(const TableLookup& lookup, const ConnectorContext& context);
std::unique_ptr<LookupReader> OpenLookup(const TableLookup& lookup, const ConnectorContext& context);

}  // namespace millrace
