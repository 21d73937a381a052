#pragma once

#include <map>
#include <string>
#include <string_view>

#include "core/data/buffer.h"

namespace millrace {

// The saved accumulators of the aggregates in one partition's conditions. From one row to the next, the rows that such
// an aggregate reads stay the same or gain that row, so it goes on from the accumulator that it had a step before:
//   SUM(A.price) over the rows 3 to 20     is its accumulator of the rows 3 to 19, and row 20
// Runs that read the same rows share an accumulator.
class RangeAccumulators {
 public:
  // An aggregate, and the rows that it reads.
  struct Range {
    friend auto operator<=>(const Range&, const Range&) = default;

    uint32_t formula = 0;
    uint32_t reference = 0;
    uint64_t begin = 0;
    uint64_t end = 0;
  };
  struct Prefix {
    uint64_t end = 0;  // The range's beginning, if nothing is known.
    std::string_view saved;
  };

  // Forgets what the last step has not kept. After a restore, which may have edited a condition, it forgets all.
  void BeginStep(uint32_t generation);
  // The view lasts until the next Keep.
  Prefix FindLongestPrefix(const Range& range) const;
  void Keep(const Range& range, std::string_view saved);

  bool empty() const { return accumulators_.empty(); }
  size_t HeapBytes() const;
  void Save(Buffer& out) const;
  void Load(ByteReader& in);

 private:
  struct Accumulator {
    std::string saved;
    bool is_kept = true;
  };

  std::map<Range, Accumulator> accumulators_;
  uint32_t generation_ = 0;
};

}  // namespace millrace
