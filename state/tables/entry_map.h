#pragma once

#include <absl/functional/function_ref.h>

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "core/data/key_groups.h"
#include "core/data/paged_list.h"
#include "core/data/row_encoding.h"
#include "core/time/clock.h"

namespace millrace {

// The form of a table's values in memory and as bytes. A value is aligned to 16 bytes, and never moves.
class EntryCodec {
 public:
  virtual ~EntryCodec() = default;

  virtual size_t size() const = 0;
  // If not, Destroy and HeapBytes are never called.
  virtual bool owns_memory() const { return false; }

  virtual void Create(std::byte* value) const = 0;
  virtual void Destroy(std::byte*) const {}
  virtual size_t HeapBytes(const std::byte*) const { return 0; }
  // An EntryTable spills the lists that this shows it. Requires owns_memory().
  virtual void VisitLists(std::byte*, ListVisitor) const {}
  // Asks the processor for the memory that the value owns. Requires owns_memory().
  virtual void Prefetch(std::byte* value) const {
    VisitLists(value, [](PagedList& list) { list.Prefetch(); });
  }

  virtual void Save(const std::byte* value, Buffer& out) const = 0;
  // Fills a value fresh from Create.
  virtual void Load(ByteReader& in, std::byte* value) const = 0;
};

// One allocation: this header, the value, the key.
class alignas(16) Entry {
 public:
  std::byte* value() { return reinterpret_cast<std::byte*>(this + 1); }
  static Entry& OfValue(std::byte* value) { return *(reinterpret_cast<Entry*>(value) - 1); }
  template <typename T>
  T& As() {
    return *reinterpret_cast<T*>(value());
  }
  std::string_view key() const { return {reinterpret_cast<const char*>(this + 1) + value_size_, key_size_}; }
  KeyGroup group() const { return group_; }
  bool exists() const { return exists_; }

  // The operator's own, to number the entries of a batch or a bundle. It must put back kNoRow.
  uint32_t mark = kNoRow;

 private:
  friend class EntryMap;
  friend class EntryTable;
  friend class LogTable;

  uint32_t key_size_ = 0;
  WallTime written_;
  uint32_t value_size_ = 0;
  uint32_t heap_bytes_ = 0;
  uint32_t last_used_ = 0;
  KeyGroup group_ = 0;
  bool exists_ : 1 = false;
  bool is_changed_ : 1 = false;
  bool is_stored_ : 1 = false;  // The database has a row for it.
  bool has_pages_ : 1 = false;  // One of its lists is stored, or has been since the entry was loaded.
};

bool IsStoredBefore(const Entry* left, const Entry* right);

// A hash table of entries, in memory only.
class EntryMap {
 public:
  // The codec must outlive the map.
  explicit EntryMap(const EntryCodec& codec);
  ~EntryMap();

  struct Added {
    uint32_t row;
    uint64_t hash;
  };
  // Gives the entry of each key, and returns the rows for which it made one.
  std::vector<Added> FindOrAdd(const EncodedRows& keys, std::vector<Entry*>& entries);
  // Gives null for a key that has none.
  void Find(const EncodedRows& keys, std::vector<Entry*>& entries) const;

  // Asks the processor for the memory that the entries own.
  void PrefetchOwned(std::span<Entry* const> entries) const;

  void Reset(Entry& entry) const;
  void Remove(Entry& entry);
  // Visits every entry, and frees those for which the visitor returns true.
  void RemoveIf(absl::FunctionRef<bool(Entry&)> visit);
  // Frees about the half of the bytes that was used longest before this epoch.
  void EvictHalf(uint32_t epoch);
  void Clear();

  bool owns_memory() const { return owns_memory_; }
  // Counts the memory that the value owns anew, and returns the change, modulo 2^64.
  size_t Remeasure(Entry& entry);
  size_t BytesOf(const Entry& entry) const;
  size_t bytes() const { return bytes_; }
  size_t size() const;

 private:
  struct Set;

  Entry* Allocate(std::string_view key);
  void Free(Entry* entry);

  const EntryCodec& codec_;
  size_t value_size_;
  bool owns_memory_;
  size_t bytes_ = 0;
  std::unique_ptr<Set> set_;
};

}  // namespace millrace
