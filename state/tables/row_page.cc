#include "state/tables/row_page.h"

#include <algorithm>
#include <span>

#include "core/check.h"

namespace millrace {
namespace {

// An insertion moves a quarter of this, and a search of the tree above the pages takes the longer the more there are.
constexpr size_t kFullRowPageBytes = 4 << 10;
// A smaller page is not worth rebuilding for its holes.
constexpr size_t kLeastBytesToShrink = 256;

// The allocator has four sizes for each power of two, and would waste what lies between them.
size_t AllocationSize(size_t bytes) {
  const size_t step = std::max<size_t>(std::bit_floor(bytes) / 4, 16);
  return (bytes + step - 1) / step * step;
}

}  // namespace

size_t RowPage::RecordBytes(const CachedRow& row) {
  return row.key.size() + 1 + VarintLength(row.value.size()) + VarintLength(row.written.millis()) + row.value.size();
}

size_t RowPage::FreeBytes() const {
  return empty() ? 0 : header_->records_begin - sizeof(Header) - header_->end * sizeof(Slot);
}

RowPage::Place RowPage::Search(const SearchKey& key) const {
  size_t begin = 0;
  for (size_t end = size(); begin < end;) {
    const size_t middle = (begin + end) / 2;
    const uint64_t head = slots()[middle].head;
    bool is_less = head < key.head;
    if (head == key.head) {
      const int order = KeyAt(middle).compare(key.bytes);
      if (order == 0) return {middle, true};
      is_less = order < 0;
    }
    begin = is_less ? middle + 1 : begin;
    end = is_less ? end : middle;
  }
  return {begin, false};
}

std::string_view RowPage::RecordAt(size_t index) const {
  const CachedRow row = (*this)[index];
  return {row.key.data(), row.value.data() + row.value.size()};
}

bool RowPage::HasRoomFor(const CachedRow& row) const {
  return empty() || header_->live_bytes + sizeof(Slot) + RecordBytes(row) <= kFullRowPageBytes;
}

void RowPage::Insert(size_t index, const CachedRow& row) {
  const size_t record_bytes = RecordBytes(row);
  const size_t needed = sizeof(Slot) + record_bytes;
  if (FreeBytes() < needed) {
    const size_t live_bytes = empty() ? 0 : header_->live_bytes;
    *this = Copy(0, size(), needed + std::min(live_bytes / 2, kFullRowPageBytes / 8));
  }
  Slot* const slot = slots() + index;
  if (index < size()) std::memmove(slot + 1, slot, (size() - index) * sizeof(Slot));
  ++header_->end;
  header_->live_bytes += needed;
  header_->records_begin -= record_bytes;
  *slot = {SearchKey(row.key).head, header_->records_begin, static_cast<uint32_t>(row.key.size())};
  CopyBytes(row.key, bytes() + slot->offset);
  WriteAfterKey(index, row);
}

void RowPage::WriteAfterKey(size_t index, const CachedRow& row) {
  char* at = &FlagsAt(index);
  *at++ = static_cast<char>((row.is_changed ? kChanged : 0) | (row.may_be_stored ? kMayBeStored : 0));
  at = WriteVarint(row.value.size(), at);
  at = WriteVarint(row.written.millis(), at);
  CopyBytes(row.value, at);
  if (row.is_changed) header_->has_changes = true;
}

bool RowPage::TryOverwrite(size_t index, const CachedRow& row) {
  if (RecordAt(index).size() != RecordBytes(row)) return false;
  WriteAfterKey(index, row);
  return true;
}

void RowPage::Erase(size_t index) {
  if (size() == 1) return header_.reset();
  header_->live_bytes -= sizeof(Slot) + RecordAt(index).size();
  if (index == 0) {
    ++header_->first;
  } else {
    std::memmove(slots() + index, slots() + index + 1, (size() - index - 1) * sizeof(Slot));
    --header_->end;
  }
  if (header_->capacity > kLeastBytesToShrink && header_->live_bytes < header_->capacity / 4) {
    *this = Copy(0, size(), 0);
  }
}

RowPage RowPage::SplitOff(size_t index) {
  if (index == 0) return std::move(*this);
  RowPage rest = Copy(index, size(), 0);
  *this = Copy(0, index, 0);
  return rest;
}

RowPage RowPage::Copy(size_t begin, size_t end, size_t spare_bytes) const {
  size_t live_bytes = empty() ? 0 : header_->live_bytes;
  for (size_t index = 0; index < begin; ++index) live_bytes -= sizeof(Slot) + RecordAt(index).size();
  for (size_t index = end; index < size(); ++index) live_bytes -= sizeof(Slot) + RecordAt(index).size();
  const size_t capacity = AllocationSize(sizeof(Header) + live_bytes + spare_bytes);
  CHECK(capacity <= UINT32_MAX, "a row of state has passed 4 GiB");
  RowPage copy;
  copy.header_.reset(new (::operator new(capacity)) Header());
  Header& header = *copy.header_;
  header.capacity = capacity;
  header.records_begin = capacity;
  header.live_bytes = live_bytes;
  header.has_changes = !empty() && header_->has_changes;
  const size_t record_bytes = live_bytes - (end - begin) * sizeof(Slot);
  if (!empty() && end - begin == size() && header_->records_begin + record_bytes == header_->capacity) {
    // Without holes, the records move as one.
    header.records_begin -= record_bytes;
    std::memcpy(copy.bytes() + header.records_begin, bytes() + header_->records_begin, record_bytes);
    for (Slot slot : std::span(slots(), size())) {
      slot.offset += header.records_begin - header_->records_begin;
      copy.slots()[header.end++] = slot;
    }
    return copy;
  }
  for (size_t index = begin; index < end; ++index) {
    const Slot& slot = slots()[index];
    const std::string_view record = RecordAt(index);
    header.records_begin -= record.size();
    CopyBytes(record, copy.bytes() + header.records_begin);
    copy.slots()[header.end++] = {slot.head, header.records_begin, slot.key_size};
  }
  return copy;
}

}  // namespace millrace
