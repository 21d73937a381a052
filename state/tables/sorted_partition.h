#pragma once

#include <absl/container/btree_map.h>

#include <memory>
#include <optional>
#include <string>

#include "state/tables/cached_rows.h"
#include "state/tables/sorted_table.h"

namespace millrace {

// Ranges of a partition's sort keys in which the database has no row that the cache does not know about.
//
// A partition that is not cached whole is scanned in the database, where deleted keys stay until a compaction. An
// operator that erases rows at one end and scans from there would pass more of them each time, but for its gaps:
//
//   stored   a b c d e f     of which a to d have been erased
//   the first scan passes four keys to find e, and notes the gap before e
//   the next scan reads the cache up to e, and the database from there
//
// Every write goes through the cache, so a gap stays true for as long as the cached rows are kept. A partition that is
// used as a queue keeps the gap before its first row even when its rows are evicted.
class Gaps {
 public:
  // Where a range of sort keys ends. It is absent for the end of the partition.
  using Until = std::optional<std::string_view>;

  size_t HeapBytes() const { return bytes_; }

  // From a key to the end of the gap that it lies in, or else to the next gap.
  struct Stretch {
    bool is_gap = false;
    std::optional<std::string> until;
  };
  Stretch StretchAt(std::string_view key) const;
  // The range must not overlap a gap. It is joined with those that it touches.
  void Add(std::string_view from, Until until);
  // Leaves one gap, which begins at the partition's start.
  void Replace(Until end_of_first);

 private:
  // Abseil would otherwise put its own string_view in place of the standard one.
  struct BytesOrder {
    using is_transparent = void;
    bool operator()(std::string_view left, std::string_view right) const { return left < right; }
  };
  using Ranges = absl::btree_map<std::string, std::optional<std::string>, BytesOrder>;

  static size_t BytesOf(const Ranges::value_type& gap);

  Ranges ranges_;  // They neither overlap nor touch.
  size_t bytes_ = 0;
};

// One allocation: this header, and then the key.
class SortedTable::Partition {
 public:
  // How much of the partition the cached rows are. In any case they override the stored ones.
  enum class Cached : uint8_t { kWhole, kSome };
  // What is known of its rows in the database. Most partitions need none of it.
  struct Stored {
    CachedRows erased;     // Keys that are still to be deleted.
    size_t deletions = 0;  // The deleted keys that it is known to have left behind.
    Gaps gaps;
  };

  static Partition* Create(std::string_view key, KeyGroup group, Cached cached);
  void Destroy();

  std::string_view key() const { return {reinterpret_cast<const char*>(this + 1), key_size_}; }
  KeyGroup group() const { return group_; }
  size_t bytes() const {
    // The allocator's rounding, a slot of the table's set at its mean load, and a place in the list of changes.
    constexpr size_t kBytesBeside = 44;
    const size_t stored_bytes = stored_ ? sizeof(Stored) + stored_->erased.HeapBytes() + stored_->gaps.HeapBytes() : 0;
    return kBytesBeside + sizeof(Partition) + key_size_ + rows.HeapBytes() + stored_bytes;
  }

  Stored& stored() {
    if (!stored_) stored_ = std::make_unique<Stored>();
    return *stored_;
  }
  size_t deletions() const { return stored_ ? stored_->deletions : 0; }
  bool HasErased() const { return stored_ && !stored_->erased.empty(); }
  bool IsErased(std::string_view sort_key) const { return stored_ && stored_->erased.Find(sort_key); }
  // Whether the cache has a newer word on a stored row.
  bool Overrides(std::string_view sort_key) const { return rows.Find(sort_key) || IsErased(sort_key); }
  Gaps::Stretch StretchAt(std::string_view sort_key) const;
  // The key from which the database may have rows that the cache does not know about, if there is one.
  std::optional<std::string> FirstUnknown() const;

  CachedRows rows;
  uint32_t last_used = 0;
  uint32_t load_credit = 0;  // The bytes that may be loaded ahead of need.
  Cached cached = Cached::kWhole;
  bool is_changed = false;

 private:
  KeyGroup group_ = 0;
  uint32_t key_size_ = 0;
  std::unique_ptr<Stored> stored_;
};

}  // namespace millrace
