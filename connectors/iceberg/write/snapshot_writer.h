#pragma once

#include <set>

#include "connectors/iceberg/write/live_files.h"

namespace millrace::connectors::iceberg {

struct SnapshotChange {
  std::string operation;
  std::vector<ContentFile> added;
  std::set<std::string> removed;  // The paths of live files.
  OptionMap summary;
  OptionMap properties;  // Of the table, which are set with it.
};

// Writes the manifests of a new snapshot of the main branch, and commits it. `live` must be up to date. Returns false
// if another writer has committed first.
bool CommitSnapshot(Table& table, const LiveFiles& live, const SnapshotChange& change);

// Throws kUnsupported unless the table has the format that Millrace writes.
void RequireWritable(const TableMetadata& table);

}  // namespace millrace::connectors::iceberg
