#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "core/data/buffer.h"
#include "core/time/clock.h"

namespace millrace {

// A row in the cache of a SortedTable.
struct CachedRow {
  std::string_view key;
  std::string_view value;
  WallTime written;
  bool is_changed = false;
  bool may_be_stored = false;
};

// A key, and its first eight bytes as a number, which decides most comparisons.
struct SearchKey {
  explicit SearchKey(std::string_view key) : bytes(key) {
    if (key.size() >= sizeof(head)) {
      std::memcpy(&head, key.data(), sizeof(head));
    } else {
      CopyBytes(key, reinterpret_cast<char*>(&head));
    }
    head = __builtin_bswap64(head);
  }

  uint64_t head = 0;
  std::string_view bytes;
};

// A few rows in the order of their keys, in one allocation that grows with them. An empty page has none.
//
//   header | slots, in order -> | free | <- records, in the order of their coming
//
// A slot holds the head of its key, so a search seldom reads a record. A record is the key, a byte of flags, varints of
// the value's size and of the time of writing, and the value. An erased record leaves a hole until the page is rebuilt.
// The views of a row last until the page is changed, and must not be passed to a call that changes it.
class RowPage {
 public:
  size_t size() const { return header_ ? header_->end - header_->first : 0; }
  bool empty() const { return header_ == nullptr; }
  size_t HeapBytes() const { return header_ ? header_->capacity : 0; }
  void Prefetch() const {
    constexpr size_t kLine = 64;
    if (empty()) return;
    __builtin_prefetch(bytes());
    __builtin_prefetch(bytes() + kLine);
  }

  struct Place {
    size_t index = 0;  // Of the first row whose key is not less.
    bool is_found = false;
  };
  Place Search(const SearchKey& key) const;
  std::string_view KeyAt(size_t index) const { return {bytes() + slots()[index].offset, slots()[index].key_size}; }
  CachedRow operator[](size_t index) const {
    const std::string_view key = KeyAt(index);
    const char* at = key.data() + key.size();
    const char flags = *at++;
    const size_t value_size = ReadVarint(at);
    const WallTime written(static_cast<int64_t>(ReadVarint(at)));
    return {key, {at, value_size}, written, (flags & kChanged) != 0, (flags & kMayBeStored) != 0};
  }

  // An empty page has room for any row.
  bool HasRoomFor(const CachedRow& row) const;
  void Insert(size_t index, const CachedRow& row);
  // Gives the row at the index the flags, the time and the value of this one, if they take as many bytes.
  bool TryOverwrite(size_t index, const CachedRow& row);
  void Erase(size_t index);
  // Moves the rows from the index on to a new page.
  RowPage SplitOff(size_t index);

  // Visits the changed rows, and counts them as stored from then on.
  void TakeChanges(auto visit) {
    if (empty() || !header_->has_changes) return;
    for (size_t index = 0; index < size(); ++index) {
      if ((FlagsAt(index) & kChanged) == 0) continue;
      FlagsAt(index) = kMayBeStored;
      visit((*this)[index]);
    }
    header_->has_changes = false;
  }

 private:
  static constexpr char kChanged = 1;
  static constexpr char kMayBeStored = 2;

  struct Header {
    uint32_t capacity = 0;
    uint32_t records_begin = 0;
    uint32_t live_bytes = 0;  // Of the rows' slots and records.
    uint16_t first = 0;       // The slots before it are those of erased rows, so that a queue moves none.
    uint16_t end : 15 = 0;
    uint16_t has_changes : 1 = false;
  };
  struct Slot {
    uint64_t head;
    uint32_t offset;
    uint32_t key_size;
  };
  struct Free {
    void operator()(Header* header) const { ::operator delete(header, header->capacity); }
  };

  static uint64_t ReadVarint(const char*& at) {
    uint64_t value = 0;
    for (int shift = 0;; shift += 7) {
      const auto byte = static_cast<uint8_t>(*at++);
      value |= uint64_t{byte & 0x7Fu} << shift;
      if (byte < 0x80) return value;
    }
  }
  static size_t RecordBytes(const CachedRow& row);
  char* bytes() const { return reinterpret_cast<char*>(header_.get()); }
  Slot* slots() const { return reinterpret_cast<Slot*>(header_.get() + 1) + header_->first; }
  char& FlagsAt(size_t index) { return bytes()[slots()[index].offset + slots()[index].key_size]; }
  std::string_view RecordAt(size_t index) const;
  size_t FreeBytes() const;
  void WriteAfterKey(size_t index, const CachedRow& row);
  // A page with the rows of that range, no holes, and so much room for more.
  RowPage Copy(size_t begin, size_t end, size_t spare_bytes) const;

  std::unique_ptr<Header, Free> header_;
};

}  // namespace millrace
