#pragma once

#include <string_view>
#include <vector>

#include "state/tables/stored_key.h"

namespace millrace {

class KeyedStore;

// A Bloom filter of the keys that one table has in the database. Most keys that miss the cache are new, and RocksDB
// takes microseconds to say so, since it has a filter for each file. This one learns a key group by scanning it, once
// the vain lookups there have cost as much as the scan will.
class StoredKeyFilter {
 public:
  // What it takes for a key: that of a partition, or a row's whole key in the database.
  enum class Of : uint8_t { kPartitions, kRows };

  StoredKeyFilter(KeyedStore& store, Of keys) : store_(store), of_(keys) {}

  bool MayHave(KeyGroup group, std::string_view key);
  // Must be told of every key that is written.
  void Add(KeyGroup group, std::string_view key);
  // A lookup has found nothing. No run may be being written.
  void NoteAbsence(KeyGroup group, TableId table);

 private:
  struct Group {
    bool is_known = false;
    uint32_t absences = 0;
  };

  bool IsKnown(KeyGroup group) const { return group < groups_.size() && groups_[group].is_known; }
  void Reset(size_t bytes);
  void SetPending();

  KeyedStore& store_;
  const Of of_;
  std::vector<Group> groups_;
  std::vector<uint64_t> words_;
  std::vector<uint64_t> pending_;  // Hashes, which are set in bulk so that their cache misses overlap.
  size_t keys_ = 0;
};

}  // namespace millrace
