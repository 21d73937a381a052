#include "functions/kernel/row_set.h"

#include <algorithm>
#include <cstring>

namespace millrace::functions {
namespace {

constexpr uint64_t kLowBits = 0x0101010101010101;

// The lowest bit of each of up to 64 bytes.
uint64_t PackBits(const uint8_t* bytes, size_t count) {
  uint64_t bits = 0;
  size_t i = 0;
  for (; i + 8 <= count; i += 8) {
    uint64_t word;
    std::memcpy(&word, bytes + i, sizeof word);
    bits |= ((word & kLowBits) * 0x0102040810204080 >> 56) << i;  // The product gathers the bits in the top byte.
  }
  for (; i < count; ++i) bits |= uint64_t{bytes[i] & 1u} << i;
  return bits;
}

}  // namespace

RowSet RowSet::All(size_t rows) {
  RowSet all(rows);
  std::fill(all.words_.begin(), all.words_.end(), ~uint64_t{0});
  if (rows % 64 != 0) all.words_.back() >>= 64 - rows % 64;
  return all;
}

bool RowSet::empty() const { return begin() == end(); }

void RowSet::Add(const RowSet& other) {
  for (size_t i = 0; i < words_.size(); ++i) words_[i] |= other.words_[i];
}

void RowSet::Remove(const RowSet& other) {
  for (size_t i = 0; i < words_.size(); ++i) words_[i] &= ~other.words_[i];
}

void RowSet::RemoveNulls(const Column& column) {
  if (column.size() == 1) {
    if (column.IsNull(0)) std::fill(words_.begin(), words_.end(), 0);
    return;
  }
  const std::span<const uint64_t> validity = column.validity();
  for (size_t i = 0; i < std::min(words_.size(), validity.size()); ++i) words_[i] &= validity[i];
}

RowSet RowSet::Where(const Column& condition, bool value) const {
  RowSet result = *this;
  result.RemoveNulls(condition);
  const uint8_t* const bytes = condition.values<uint8_t>();
  if (condition.size() == 1) return (bytes[0] != 0) == value ? result : None(rows_);
  for (size_t i = 0; i < words_.size(); ++i) {
    const uint64_t bits = PackBits(bytes + i * 64, std::min<size_t>(64, rows_ - i * 64));
    result.words_[i] &= value ? bits : ~bits;
  }
  return result;
}

RowSet RowSet::WhereNull(const Column& column) const {
  RowSet present = *this;
  present.RemoveNulls(column);
  RowSet result = *this;
  result.Remove(present);
  return result;
}

Column RowSet::ToColumn(bool value) const {
  Column column(Type::Boolean());
  column.Reserve(words_.size() * 64);  // The loop writes whole words of eight.
  uint8_t* const bytes = column.Extend<uint8_t>(rows_);
  for (size_t row = 0; row < rows_; row += 8) {
    const uint64_t eight = (value ? words_[row / 64] : ~words_[row / 64]) >> (row % 64) & 0xFF;
    // Each byte keeps its own bit of the eight, and the addition carries that bit to the top of the byte.
    const uint64_t word = ((eight * kLowBits & 0x8040201008040201) + 0x7F * kLowBits) >> 7 & kLowBits;
    std::memcpy(bytes + row, &word, sizeof word);
  }
  return column;
}

}  // namespace millrace::functions
