#include "taskmanager/operators/match/range_accumulators.h"

namespace millrace {

void RangeAccumulators::BeginStep(uint32_t generation) {
  if (std::exchange(generation_, generation) != generation) accumulators_.clear();
  std::erase_if(accumulators_, [](const auto& each) { return !each.second.is_kept; });
  for (auto& [range, accumulator] : accumulators_) accumulator.is_kept = false;
}

RangeAccumulators::Prefix RangeAccumulators::FindLongestPrefix(const Range& range) const {
  const auto past = accumulators_.upper_bound(range);
  if (past == accumulators_.begin()) return {range.begin};
  const auto& [found, accumulator] = *std::prev(past);
  if (found < Range{range.formula, range.reference, range.begin, range.begin}) return {range.begin};
  return {found.end, accumulator.saved};
}

void RangeAccumulators::Keep(const Range& range, std::string_view saved) {
  accumulators_[range] = {std::string(saved)};
}

size_t RangeAccumulators::HeapBytes() const {
  constexpr size_t kNodeBytes = 96;
  size_t bytes = 0;
  for (const auto& [range, accumulator] : accumulators_) bytes += kNodeBytes + accumulator.saved.size();
  return bytes;
}

void RangeAccumulators::Save(Buffer& out) const {
  out.AppendVarint(generation_);
  out.AppendVarint(accumulators_.size());
  for (const auto& [range, accumulator] : accumulators_) {
    out.AppendFixed(range);
    out.AppendSized(accumulator.saved);
  }
}

void RangeAccumulators::Load(ByteReader& in) {
  generation_ = in.ReadVarint();
  for (uint64_t left = in.ReadVarint(); left > 0; --left) {
    const auto range = in.ReadFixed<Range>();
    Keep(range, in.ReadSized());
  }
}

}  // namespace millrace
