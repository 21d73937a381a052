#pragma once

#include "connectors/iceberg/write/content_writer.h"
#include "connectors/iceberg/write/live_files.h"

// What a sink does to its table between checkpoints. Neither changes a row, and each gives way to another writer.
namespace millrace::connectors::iceberg {

// Merges the small files that Millrace has written, and folds their position deletes into them.
void Compact(Table& table, LiveFiles& live, const WriteOptions& options);

// Expires snapshots by the table's properties, if they give an age, and deletes the files that only those needed.
void ExpireSnapshots(Table& table);

}  // namespace millrace::connectors::iceberg
