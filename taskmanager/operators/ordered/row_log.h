#pragma once

#include <string_view>

#include "core/data/paged_list.h"

namespace millrace {

// One of the byte strings that were put end to end with Buffer::AppendSized.
inline std::string_view PartOf(std::string_view parts, size_t part) {
  ByteReader in(parts);
  for (; part > 0; --part) in.ReadSized();
  return in.ReadSized();
}

// The latest rows of one partition, numbered from its first. A row is a few parts, as PartOf reads them.
class RowLog {
 public:
  // The numbers of the rows that it holds.
  uint64_t begin() const { return begin_; }
  uint64_t end() const { return begin_ + rows_.size(); }

  void Add(std::string_view parts) { rows_.PushBack(parts); }
  // The view lasts until the next call.
  std::string_view Part(uint64_t row, size_t part) const { return PartOf(rows_[row - begin_], part); }

  // Lets go of the rows before this one, though a few may stay for a while. Requires row <= end().
  void ForgetBefore(uint64_t row);

  size_t HeapBytes() const { return rows_.HeapBytes(); }
  void VisitLists(ListVisitor visit) { visit(rows_); }
  void Save(Buffer& out) const;
  void Load(ByteReader& in);

 private:
  uint64_t begin_ = 0;
  PagedList rows_;
};

}  // namespace millrace
