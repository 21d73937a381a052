#include "functions/kernel/values.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace millrace::functions {
namespace {

template <typename T>
int Sign(T left, T right) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(left) || std::isnan(right)) return std::isnan(left) - std::isnan(right);
  }
  return (left > right) - (left < right);
}

int CompareArrays(const Elements& left, const Elements& right) {
  for (size_t i = 0; i < std::min(left.size(), right.size()); ++i) {
    if (const int order = CompareValues(left[i], right[i]); order != 0) return order;
  }
  return Sign(left.size(), right.size());
}

std::vector<size_t> SortedPositions(const Elements& keys) {
  std::vector<size_t> positions(keys.size());
  std::iota(positions.begin(), positions.end(), 0);
  std::sort(positions.begin(), positions.end(),
            [&](size_t a, size_t b) { return CompareValues(keys[a], keys[b]) < 0; });
  return positions;
}

int CompareMaps(const Entries& left, const Entries& right) {
  if (left.size() != right.size()) return Sign(left.size(), right.size());
  const std::vector<size_t> lefts = SortedPositions(left.keys);
  const std::vector<size_t> rights = SortedPositions(right.keys);
  for (size_t i = 0; i < left.size(); ++i) {
    if (const int order = CompareValues(left.keys[lefts[i]], right.keys[rights[i]]); order != 0) return order;
    if (const int order = CompareValues(left.values[lefts[i]], right.values[rights[i]]); order != 0) return order;
  }
  return 0;
}

int CompareRows(Value left, Value right) {
  for (size_t i = 0; i < left.column->child_count(); ++i) {
    if (const int order = CompareValues(left.field(i), right.field(i)); order != 0) return order;
  }
  return 0;
}

}  // namespace

int CompareValues(Value left, Value right) {
  if (left.IsNull() || right.IsNull()) return right.IsNull() - left.IsNull();
  switch (left.column->layout()) {
    case Layout::kBytes:
      return left.As<std::string_view>().compare(right.As<std::string_view>());
    case Layout::kStruct:
      return CompareRows(left, right);
    case Layout::kList:
      return left.column->child_count() == 1 ? CompareArrays(Elements(left), Elements(right))
                                             : CompareMaps(Entries(left), Entries(right));
    default:
      return VisitFixedWidth(left.column->layout(), [&]<typename T>(T) { return Sign(left.As<T>(), right.As<T>()); });
  }
}

}  // namespace millrace::functions
