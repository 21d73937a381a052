#include "taskmanager/operators/aggregate/piece_bounds.h"

#include <algorithm>

namespace millrace {
namespace {

constexpr size_t kResultPieceBytes = 1 << 20;

}  // namespace

void PieceBounds::Add(Entry& group, size_t argument_bytes) {
  if (!calls_.has_wide_results()) return;
  const auto [found, is_new] = result_bytes_.try_emplace(&group, 0);
  size_t& result_bytes = found->second;
  if (is_new) {
    result_bytes = calls_.ResultBytes(group);
    bytes_ += result_bytes;
  }
  result_bytes = calls_.collects() ? result_bytes + argument_bytes : std::max(result_bytes, argument_bytes);
  bytes_ += results_ == kAfterEachRow ? result_bytes : argument_bytes;
}

bool PieceBounds::IsFull() const { return bytes_ >= kResultPieceBytes; }

void PieceBounds::Clear() {
  result_bytes_.clear();
  bytes_ = 0;
}

void ForEachPieceOfResults(const AggregateCalls& calls, std::span<Entry* const> groups,
                           absl::FunctionRef<void(std::span<Entry* const>)> take) {
  while (!groups.empty()) {
    size_t count = 0;
    for (size_t bytes = 0; count < groups.size() && bytes < kResultPieceBytes; ++count) {
      bytes += calls.ResultBytes(*groups[count]);
    }
    take(groups.first(count));
    groups = groups.subspan(count);
  }
}

}  // namespace millrace
