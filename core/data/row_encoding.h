#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "core/data/column.h"

// Rows as byte strings. Both encodings are part of the stored format (docs/storage.md).
namespace millrace {

// A byte string for each row of a batch, in one buffer.
class EncodedRows {
 public:
  size_t size() const { return offsets_.size() - 1; }
  std::string_view operator[](size_t row) const {
    return {bytes_.data() + offsets_[row], offsets_[row + 1] - offsets_[row]};
  }

  void Clear() {
    bytes_.Clear();
    offsets_.resize(1);
  }
  // Adds a row made of two pieces.
  void Add(std::string_view head, std::string_view tail = {}) {
    bytes_.Append(head);
    bytes_.Append(tail);
    offsets_.push_back(bytes_.size());
  }
  // Replaces the rows with unwritten ones of these lengths, and returns where each begins.
  std::vector<char*> Allocate(std::span<const uint32_t> lengths);
  std::vector<ByteReader> Readers() const;

 private:
  Buffer bytes_;
  std::vector<size_t> offsets_{0};
};

struct SortOrder {
  bool descending = false;
  bool nulls_last = false;
};

// Keys compare as bytes the way their values compare in SQL, and no key is a prefix of another. 0.0 and -0.0 give
// one key, as do all NaNs. `orders` is empty, for ascending with NULLs first, or has an entry for each column.
void EncodeKeys(std::span<const ColumnPtr> columns, size_t rows, EncodedRows& out,
                std::span<const SortOrder> orders = {});
// Appends one value from each reader to the column, and leaves the readers at the next column's.
void DecodeKeyColumn(std::span<ByteReader> keys, Column& out, SortOrder order = {});

// The compact encoding, for values that are only stored. It keeps every bit.
void EncodeValues(std::span<const ColumnPtr> columns, size_t rows, EncodedRows& out);
void DecodeValueColumn(std::span<ByteReader> rows, Column& out);
// The value encoding, one value at a time.
void EncodeValue(const Column& column, size_t row, Buffer& out);
void DecodeValue(ByteReader& in, Column& out);

}  // namespace millrace
