#pragma once

#include <string_view>
#include <vector>

#include "core/data/buffer.h"

namespace millrace {

// The latest rows of one partition, numbered from its first. A row is a few byte strings.
class RowLog {
 public:
  // The numbers of the rows that it holds.
  uint64_t begin() const { return begin_; }
  uint64_t end() const { return base_ + starts_.size(); }

  void AddRow() { starts_.push_back(bytes_.size()); }
  void AddPart(std::string_view bytes) { bytes_.AppendSized(bytes); }
  // The view lasts until the next change.
  std::string_view Part(uint64_t row, size_t part) const;

  // Requires row <= end().
  void ForgetBefore(uint64_t row);

  size_t HeapBytes() const { return bytes_.capacity() + starts_.capacity() * sizeof(size_t); }
  void Save(Buffer& out) const;
  void Load(ByteReader& in);

 private:
  std::string_view Row(uint64_t row) const;

  uint64_t begin_ = 0;
  uint64_t base_ = 0;  // The number of the first row that still takes memory.
  std::vector<size_t> starts_;
  Buffer bytes_;
};

}  // namespace millrace
