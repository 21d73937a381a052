#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "core/data/buffer.h"

// A BITMAP is a set of unsigned 32-bit numbers. Functions compute with it as a list of ranges.
namespace millrace::functions::bitmaps {

// The members from `begin` up to, but not including, `end`.
struct Range {
  uint64_t begin = 0;
  uint64_t end = 0;

  bool operator==(const Range&) const = default;
};

// Ascending. No range is empty, and no two touch.
using Ranges = std::vector<Range>;

// Requires that `range` begins no earlier than the last of `ranges`.
void AppendRange(Range range, Ranges& ranges);
int64_t Cardinality(const Ranges& ranges);

// Counts, for every number, the bitmaps that hold it. Each set operation is a question about those counts. After
// adding {1,2,3} and {3,4}:
//
//   number  1 2 3 4      count > 0 is OR:    {1,2,3,4}
//   count   1 1 2 1      count == 2 is AND:  {3}
//                        an odd count is XOR: {1,2,4}
//
// Only the places where the count changes are kept: +1 at 1, +1 at 3, -1 at 4 and -1 at 5.
class Coverage {
 public:
  // A negative weight takes a bitmap back.
  void Add(const Ranges& ranges, int64_t weight);
  void Merge(const Coverage& other) { MergeChanges(other.changes_); }
  // The numbers whose count is above zero and passes the test.
  Ranges Where(const std::function<bool(int64_t count)>& test) const;

  size_t HeapBytes() const { return changes_.capacity() * sizeof(Change); }
  void Save(Buffer& out) const;
  void Load(ByteReader& in);

 private:
  struct Change {
    uint64_t at = 0;
    int64_t by = 0;
  };

  void MergeChanges(const std::vector<Change>& more);

  std::vector<Change> changes_;  // Ascending, and none is by zero.
};

}  // namespace millrace::functions::bitmaps
