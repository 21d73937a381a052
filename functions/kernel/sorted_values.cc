#include "functions/kernel/sorted_values.h"

#include <algorithm>

namespace millrace::functions {

void SortedValues::Add(const Elements& elements) {
  for (size_t i = 0; i < elements.size(); ++i) entries_.push_back({elements[i], entries_.size()});
}

void SortedValues::Sort() {
  std::sort(entries_.begin(), entries_.end(), [](const Entry& a, const Entry& b) {
    const int order = CompareValues(a.value, b.value);
    return order != 0 ? order < 0 : a.position < b.position;
  });
}

size_t SortedValues::FirstPosition(Value value) const {
  const auto found = std::partition_point(entries_.begin(), entries_.end(),
                                          [&](const Entry& entry) { return CompareValues(entry.value, value) < 0; });
  return found != entries_.end() && EqualValues(found->value, value) ? found->position : SIZE_MAX;
}

}  // namespace millrace::functions
