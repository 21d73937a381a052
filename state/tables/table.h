#pragma once

#include <string>
#include <vector>

#include "core/check.h"
#include "state/database.h"
#include "state/schema/table_spec.h"
#include "state/tables/stored_key.h"
#include "state/tables/stored_key_filter.h"

namespace millrace {

class KeyedStore;

// What a KeyedStore needs of the write-back cache in front of each of its tables. A table must not outlive its store.
class Table {
 public:
  Table(const Table&) = delete;
  virtual ~Table();

 protected:
  Table(KeyedStore& store, TableSpec spec);

  KeyedStore& store() const { return store_; }
  TableId id() const { return id_; }
  Millis ttl() const { return ttl_; }
  bool IsExpired(WallTime written) const { return HasExpired(written, ttl_, now_); }
  WallTime WriteTime() const { return ttl_ > 0ms ? now_ : WallTime(); }
  // Advances between batches, so that the cache can tell what was used least recently.
  uint32_t epoch() const { return epoch_; }

  // A handle, such as an Entry or a Partition, dies at the store's next Flush, Shrink or Yield, which may free it.
  void CheckHandle(uint32_t last_used) const {
    DCHECK(epoch_ - last_used <= epoch_ - first_live_epoch_, "a handle into a table was used after a flush");
  }
  // A row of another subtask's key group would be in no checkpoint.
  void CheckOwned(KeyGroup group) const {
    CHECK(range_.begin <= group && group < range_.end, "a key has reached a subtask that does not own its key group");
  }

  bool MayBeStored(KeyGroup group, std::string_view partition) {
    return !is_complete_ && stored_.MayHave(group, partition);
  }

  // A table reads a whole partition ahead of need only so much between two checks of the budget. After that it reads
  // from the database just what is asked for, and caches none of it.
  bool MayLoadAhead() const;
  void CountLoadedAhead(size_t bytes);
  // Scans count the rows that they visit, so that a long one can be cancelled.
  void CountScanned(size_t rows = 1) {
    scanned_rows_ += rows;
    if (scanned_rows_ >= kRowsPerProgress) NoteScanProgress();
  }

  // Whether the cache holds every row, so that a miss means absent. That is so until a restore or an eviction.
  bool is_complete_;
  size_t cached_bytes_ = 0;
  size_t changed_bytes_ = 0;         // An upper bound on what has been written since the last flush.
  size_t loaded_bytes_per_key_ = 0;  // What a probe is expected to read from the database for each key.
  StoredKeyFilter stored_;

 private:
  friend class KeyedStore;

  static constexpr size_t kRowsPerProgress = 4096;

  void NoteScanProgress();
  void EndHandles() { first_live_epoch_ = ++epoch_; }

  // Writes what is not part of the run of a flush, before that run begins.
  virtual void PrepareFlush() {}
  // About how many keys WriteChanges will write.
  virtual size_t ChangedKeys() const = 0;
  // Called for each key group in order. Also frees the rows whose deletion it has written.
  virtual void WriteChanges(KeyGroup group, Database::RunWriter& run) = 0;
  // Called at each Yield. Frees what has died, if that has grown to be worth the work.
  virtual void Tidy() {}
  // Frees the cached rows that are absent or expired, unless they are changes still to be written.
  virtual void DropDead() = 0;
  // Frees about the less recently used half of the cache. Requires that there are no changes.
  virtual void EvictHalf() = 0;

  KeyedStore& store_;
  const KeyGroupRange range_;
  TableSpec spec_;
  Millis ttl_;
  TableId id_ = 0;
  WallTime now_;
  size_t scanned_rows_ = 0;
  uint32_t epoch_ = 0;
  uint32_t first_live_epoch_ = 0;  // Handles from earlier epochs are dead.
};

// Finds the age in epochs at which the older half of a cache's bytes begins.
class AgeHistogram {
 public:
  void Add(uint32_t age, size_t bytes) { bytes_[BucketOf(age)] += bytes; }
  // Call it after the last Add, once for each item. Picks the oldest, up to half of the bytes.
  bool Evicts(uint32_t age, size_t bytes);

 private:
  static constexpr size_t kBuckets = 33;
  static size_t BucketOf(uint32_t age) { return std::bit_width(age); }

  std::vector<size_t> bytes_ = std::vector<size_t>(kBuckets);
  bool is_cut_ = false;
};

}  // namespace millrace
