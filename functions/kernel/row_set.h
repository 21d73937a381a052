#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#include "core/data/column.h"

namespace millrace::functions {

// Some of the rows of a batch, as a bitmap. A column passed to it has a value for each row, or one for them all.
class RowSet {
 public:
  class Iterator;

  static RowSet All(size_t rows);
  static RowSet None(size_t rows) { return RowSet(rows); }

  size_t rows() const { return rows_; }
  bool empty() const;
  bool Contains(size_t row) const { return (words_[row / 64] >> (row % 64) & 1) != 0; }
  Iterator begin() const;
  std::nullptr_t end() const { return nullptr; }

  void Add(size_t row) { words_[row / 64] |= uint64_t{1} << (row % 64); }
  void Add(const RowSet& other);
  void Remove(const RowSet& other);
  void RemoveNulls(const Column& column);

  // The members in which a BOOLEAN column holds the value.
  RowSet Where(const Column& condition, bool value) const;
  RowSet WhereNull(const Column& column) const;

  // A BOOLEAN column that is `value` in the members, and its opposite elsewhere.
  Column ToColumn(bool value) const;

 private:
  explicit RowSet(size_t rows) : rows_(rows), words_((rows + 63) / 64) {}

  size_t rows_;
  std::vector<uint64_t> words_;
};

class RowSet::Iterator {
 public:
  explicit Iterator(std::span<const uint64_t> words) : words_(words), rest_(words.empty() ? 0 : words[0]) { Settle(); }

  size_t operator*() const { return word_ * 64 + std::countr_zero(rest_); }
  void operator++() {
    rest_ &= rest_ - 1;
    Settle();
  }
  bool operator==(std::nullptr_t) const { return rest_ == 0; }

 private:
  void Settle() {
    while (rest_ == 0 && ++word_ < words_.size()) rest_ = words_[word_];
  }

  std::span<const uint64_t> words_;
  size_t word_ = 0;
  uint64_t rest_;
};

inline RowSet::Iterator RowSet::begin() const { return Iterator(words_); }

}  // namespace millrace::functions
