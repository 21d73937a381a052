#pragma once

#include <vector>

#include "functions/kernel/values.h"

namespace millrace::functions {

// Values of one type, sorted so that equal ones are found without comparing every pair. It keeps its memory from row
// to row.
class SortedValues {
 public:
  struct Entry {
    Value value;
    size_t position;  // In the order in which they were added.
  };

  void Clear() { entries_.clear(); }
  void Add(const Elements& elements);
  // Equal values keep their order.
  void Sort();

  // Sort must have been called before these accessors.
  std::span<const Entry> entries() const { return entries_; }
  // The position of the first value that equals this one, or SIZE_MAX.
  size_t FirstPosition(Value value) const;

 private:
  std::vector<Entry> entries_;
};

}  // namespace millrace::functions
