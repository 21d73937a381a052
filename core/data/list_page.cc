#include "core/data/list_page.h"

#include <array>

#include "core/check.h"

namespace millrace {
namespace {

class EncodedWeight {
 public:
  explicit EncodedWeight(int64_t weight) {
    uint64_t folded = static_cast<uint64_t>(weight) << 1 ^ static_cast<uint64_t>(weight >> 63);
    for (; folded >= 0x80; folded >>= 7) bytes_[size_++] = static_cast<char>(folded | 0x80);
    bytes_[size_++] = static_cast<char>(folded);
  }

  size_t size() const { return size_; }
  // Writes the weight and then its item.
  void Write(std::string_view item, char* out) const {
    std::memcpy(out, bytes_.data(), size_);
    item.copy(out + size_, item.size());
  }

 private:
  std::array<char, 10> bytes_{};
  size_t size_ = 0;
};

int64_t DecodeWeight(const char* bytes) {
  uint64_t folded = *bytes & 0x7F;
  for (int shift = 7; (*bytes & 0x80) != 0; shift += 7) folded |= static_cast<uint64_t>(*++bytes & 0x7F) << shift;
  return static_cast<int64_t>(folded >> 1 ^ (0 - (folded & 1)));
}

}  // namespace

int64_t ListPage::WeightAt(size_t index) const { return DecodeWeight(bytes_.data() + OffsetOf(index)); }

int64_t ListPage::WeightOf(size_t begin, size_t end) const {
  int64_t weight = 0;
  for (size_t index = begin; index < end; ++index) weight += DecodeWeight(bytes_.data() + OffsetOf(index));
  return weight;
}

void ListPage::Insert(size_t index, std::string_view item, int64_t weight) {
  DCHECK(index <= size(), "an item is inserted past the end of its page");
  const EncodedWeight head(weight);
  const size_t added = head.size() + item.size();
  const size_t old_size = bytes_.size();
  const size_t item_offset = OffsetOf(index);
  const size_t end_offset = item_bytes() + index * sizeof(End);

  // Most lists are short and there are many of them, so a page grows by less than a string would.
  const size_t new_size = old_size + added + sizeof(End);
  if (new_size > bytes_.capacity()) Reallocate(new_size + old_size / 4);
  bytes_.resize(new_size);
  char* const data = bytes_.data();
  std::memmove(data + end_offset + added + sizeof(End), data + end_offset, old_size - end_offset);
  std::memmove(data + item_offset + added, data + item_offset, end_offset - item_offset);
  head.Write(item, data + item_offset);
  const auto begin = static_cast<End>(item_offset);
  std::memcpy(data + end_offset + added, &begin, sizeof(begin));
  ShiftEnds(end_offset + added, static_cast<End>(added));
}

void ListPage::Replace(size_t index, std::string_view item, int64_t weight) {
  const EncodedWeight head(weight);
  const size_t offset = OffsetOf(index);
  if (OffsetOf(index + 1) - offset == head.size() + item.size()) return head.Write(item, bytes_.data() + offset);
  Erase(index, index + 1);
  Insert(index, item, weight);
}

void ListPage::Erase(size_t begin, size_t end) {
  DCHECK(begin <= end && end <= size(), "items are erased that the page does not have");
  const size_t first_byte = OffsetOf(begin);
  const size_t removed = OffsetOf(end) - first_byte;
  const size_t first_end = item_bytes() + begin * sizeof(End);
  const size_t later_ends = item_bytes() + end * sizeof(End);

  char* const data = bytes_.data();
  std::memmove(data + first_byte, data + first_byte + removed, first_end - first_byte - removed);
  std::memmove(data + first_end - removed, data + later_ends, bytes_.size() - later_ends);
  bytes_.resize(bytes_.size() - removed - (later_ends - first_end));
  ShiftEnds(first_end - removed, static_cast<End>(0 - removed));

  constexpr size_t kHarmlessRoom = 1 << 10;
  if (bytes_.capacity() > 4 * bytes_.size() + kHarmlessRoom) Reallocate(bytes_.size());
}

ListPage ListPage::Split() {
  const size_t count = size();
  CHECK(count > 1, "a page with one item is split");
  size_t kept = 1;
  while (kept + 1 < count && OffsetOf(kept + 1) <= item_bytes() / 2) ++kept;
  ListPage rest(height_, bytes_);
  rest.Erase(0, kept);
  Erase(kept, count);
  Reallocate(bytes_.size());
  return rest;
}

void ListPage::ShiftEnds(size_t offset, End amount) {
  char* const last = bytes_.data() + bytes_.size();
  for (char* at = bytes_.data() + offset; at < last; at += sizeof(End)) {
    End end = 0;
    std::memcpy(&end, at, sizeof(end));
    end += amount;
    std::memcpy(at, &end, sizeof(end));
  }
}

void ListPage::Reallocate(size_t capacity) {
  std::string moved;
  moved.reserve(capacity);
  moved.append(bytes_);
  bytes_.swap(moved);
}

}  // namespace millrace
