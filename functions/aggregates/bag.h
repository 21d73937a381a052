#pragma once

#include <string_view>

#include "core/data/paged_list.h"

namespace millrace::functions {

// Adds to the weight of an item in a list that is sorted by `is_before`. An item whose weight is 0 is not in the list.
void AddWeight(PagedList& sorted, std::string_view item, int64_t weight, auto is_before) {
  const size_t position = sorted.PartitionPoint([&](std::string_view each) { return is_before(each, item); });
  if (position == sorted.size() || is_before(item, sorted[position])) {
    if (weight != 0) sorted.Insert(position, item, weight);
  } else if (const int64_t sum = sorted.WeightAt(position) + weight; sum != 0) {
    sorted.SetWeight(position, sum);
  } else {
    sorted.Erase(position);
  }
}

// How often each byte string has come up. In a partial aggregate, a count may be negative.
class Bag {
 public:
  void Add(std::string_view item, int64_t count) { AddWeight(counts_, item, count, std::less()); }
  bool Contains(std::string_view item) const;

  // The number of distinct items.
  size_t size() const { return counts_.size(); }
  // Calls visit(item, count) in the order of the items' bytes.
  void ForEach(auto visit) const { counts_.ForEach(0, size(), visit); }
  PagedList& list() { return counts_; }
  const PagedList& list() const { return counts_; }

  void Save(Buffer& out) const;
  void Load(ByteReader& in);

 private:
  PagedList counts_;
};

}  // namespace millrace::functions
