#pragma once

#include <absl/functional/function_ref.h>

#include "state/tables/change_list.h"
#include "state/tables/entry_map.h"
#include "state/tables/table.h"

namespace millrace {

// For each key, records that are only ever added, and are read in that order. A key's log may be far larger than
// memory. Adding makes no read. Records travel in chunks: whole records, each behind a varint of its length. A stored
// chunk's sort key comes from KeyedStore::NextSequence.
class LogTable final : public Table {
 public:
  LogTable(KeyedStore& store, TableSpec spec);

  // Adds the chosen rows' records under their keys, which the operator's input must be hashed by.
  void Append(const EncodedRows& keys, const EncodedRows& records, RowList rows);

  // Gives a handle for each key, or null where there is surely nothing. They are valid until the operator's next Flush.
  void Find(const EncodedRows& keys, std::vector<Entry*>& logs);
  // The visitor must not use this table.
  void Scan(Entry& log, absl::FunctionRef<void(std::string_view chunk)> visit);
  bool IsEmpty(Entry& log);

 private:
  struct Chunk;
  struct Log;

  void FindOrAdd(const EncodedRows& keys, std::vector<Entry*>& logs);
  void Remeasure(Entry& entry);
  Buffer PrefixOf(const Entry& entry) const;
  void TryLoad(Entry& entry);
  void ListChunks(const Log& log, bool unsaved_only);
  void Pack(Log& log);

  size_t ChangedKeys() const override { return changes_.size() + unsaved_bytes_ / kChunkBytes; }
  void WriteChanges(KeyGroup group, Database::RunWriter& run) override;
  void DropDead() override;
  void EvictHalf() override;

  static constexpr size_t kChunkBytes = 8 << 10;

  std::unique_ptr<EntryCodec> codec_;
  EntryMap map_;
  ChangeList<Entry> changes_;
  size_t unsaved_bytes_ = 0;
  std::vector<Chunk*> listed_;  // The oldest first.
};

}  // namespace millrace
