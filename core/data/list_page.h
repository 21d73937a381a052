#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace millrace {

// A few byte strings, each with a signed weight, in one allocation: a node of a PagedList. Its bytes are a stored
// format (docs/storage.md): each item behind a zigzag varint of its weight, and then where each ends, in 4 bytes.
class ListPage {
 public:
  // A page that is larger than this is split, unless it has only one item.
  static constexpr size_t kFullBytes = 8 << 10;

  explicit ListPage(uint8_t height = 0, std::string_view bytes = {}) : bytes_(bytes), height_(height) {}

  // 0 for a leaf. The items of any other page refer to pages that are one lower.
  uint8_t height() const { return height_; }
  std::string_view bytes() const { return bytes_; }
  size_t size() const { return (bytes_.size() - item_bytes()) / sizeof(End); }
  // The size of the items with their weights.
  size_t item_bytes() const { return bytes_.empty() ? 0 : EndAt(bytes_.size() - sizeof(End)); }
  size_t HeapBytes() const { return bytes_.capacity(); }
  // Asks the processor for the first items, and for the ends, with which every read begins.
  void Prefetch() const {
    __builtin_prefetch(bytes_.data());
    __builtin_prefetch(bytes_.data() + bytes_.size());
  }
  bool IsOverfull() const { return bytes_.size() > kFullBytes && size() > 1; }

  std::string_view operator[](size_t index) const {
    const char* begin = bytes_.data() + OffsetOf(index);
    while ((*begin & 0x80) != 0) ++begin;
    return {begin + 1, bytes_.data() + OffsetOf(index + 1)};
  }
  int64_t WeightAt(size_t index) const;
  int64_t WeightOf(size_t begin, size_t end) const;

  // The item must not lie in this page.
  void Insert(size_t index, std::string_view item, int64_t weight);
  void Replace(size_t index, std::string_view item, int64_t weight);
  void Erase(size_t begin, size_t end);
  // Keeps about the first half of the bytes, and returns the rest. Requires two items.
  ListPage Split();

 private:
  using End = uint32_t;

  End EndAt(size_t offset) const {
    End end = 0;
    std::memcpy(&end, bytes_.data() + offset, sizeof(end));
    return end;
  }
  size_t OffsetOf(size_t index) const { return index == 0 ? 0 : EndAt(item_bytes() + (index - 1) * sizeof(End)); }
  // Adds to each end that lies at the offset or later, modulo 2^32.
  void ShiftEnds(size_t offset, End amount);
  void Reallocate(size_t capacity);

  std::string bytes_;
  uint8_t height_;
};

}  // namespace millrace
