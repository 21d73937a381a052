#pragma once

#include <absl/container/flat_hash_set.h>

#include "connectors/iceberg/write/live_files.h"
#include "state/tables/bytes_codec.h"
#include "state/tables/entry_table.h"

namespace millrace::connectors::iceberg {

struct RowPlace {
  uint64_t file = 0;  // Its FileId.
  uint64_t position = 0;
};

// Where in the table the rows of a subtask's keys lie, in keyed state. It follows the table: it reads the keys of each
// data file that it does not know, whoever has written it, and forgets the places in files that are gone. So it can
// begin on any table, and outlasts compaction.
class KeyIndex {
 public:
  // `label` is in the names of the files that the writers of this attempt make. `saved` are their last snapshots.
  KeyIndex(KeyedStore& store, std::vector<Field> key, std::string label, std::span<const pb::IcebergSinkState> saved,
           size_t memory_bytes);

  // Catches up with the table, if a checkpoint has been committed since it last did.
  void Follow(Table& table);
  // The index knows every data file that was in the table at this sequence number.
  int64_t sequence() const { return sequence_; }

  // The entries last until the next call of either.
  void Probe(const EncodedRows& keys, std::vector<Entry*>& entries) { table_.Probe(keys, entries); }
  // Gives the places of the key's rows, and forgets them.
  void TakePlaces(Entry& entry, std::vector<RowPlace>& places);
  void AddPlace(Entry& entry, RowPlace place);
  // For a file that the subtask has begun.
  void AddOwnFile(uint64_t file);

  void Store(CheckpointId id, pb::IcebergSinkState& state);
  void CheckpointComplete(CheckpointId id);

 private:
  bool HasBeenRolledBack(const TableMetadata& table) const;
  void ReadKeys(Table& table, const ManifestEntry& data, std::vector<bool> deleted);

  KeyedStore& store_;
  const std::vector<Field> key_;
  const std::string label_;
  const size_t memory_bytes_;
  BytesCodec codec_;
  EntryTable table_;  // A value is a list of places, each a file and a varint.
  LiveFiles live_{/*has_foreign_data=*/true};
  absl::flat_hash_set<uint64_t> known_;
  int64_t snapshot_ = 0;
  int64_t sequence_ = 0;
  bool must_follow_ = true;
  // The subtask's files that may not have been committed yet: those since the last snapshot, and those of checkpoints.
  std::vector<uint64_t> newest_files_;
  std::map<CheckpointId, std::vector<uint64_t>> uncommitted_;
  std::vector<RowPlace> scratch_;
};

}  // namespace millrace::connectors::iceberg
