#include "state/tables/sorted_partition.h"

#include <new>

namespace millrace {

size_t Gaps::BytesOf(const Ranges::value_type& gap) {
  constexpr size_t kBytesBeside = 120;
  return kBytesBeside + gap.first.size() + (gap.second ? gap.second->size() : 0);
}

Gaps::Stretch Gaps::StretchAt(std::string_view key) const {
  const auto next = ranges_.upper_bound(key);
  if (next != ranges_.begin()) {
    const std::optional<std::string>& end = std::prev(next)->second;
    if (!end || key < *end) return {true, end};
  }
  if (next == ranges_.end()) return {};
  return {false, next->first};
}

void Gaps::Add(std::string_view from, Until until) {
  if (until && *until <= from) return;
  std::string begin(from);
  std::optional<std::string> end(until);
  if (const auto next = until ? ranges_.find(*until) : ranges_.end(); next != ranges_.end()) {
    bytes_ -= BytesOf(*next);
    end = next->second;
    ranges_.erase(next);
  }
  if (const auto next = ranges_.lower_bound(from); next != ranges_.begin() && std::prev(next)->second == from) {
    const auto previous = std::prev(next);
    bytes_ -= BytesOf(*previous);
    begin = previous->first;
    ranges_.erase(previous);
  }
  bytes_ += BytesOf(*ranges_.emplace(std::move(begin), std::move(end)).first);
}

void Gaps::Replace(Until end_of_first) {
  ranges_.clear();
  bytes_ = 0;
  Add("", end_of_first);
}

SortedTable::Partition* SortedTable::Partition::Create(std::string_view key, KeyGroup group, Cached cached) {
  auto* partition = new (::operator new(sizeof(Partition) + key.size())) Partition();
  partition->group_ = group;
  partition->cached = cached;
  partition->key_size_ = key.size();
  CopyBytes(key, reinterpret_cast<char*>(partition + 1));
  return partition;
}

void SortedTable::Partition::Destroy() {
  const size_t allocated = sizeof(Partition) + key_size_;
  std::destroy_at(this);
  ::operator delete(this, allocated);
}

Gaps::Stretch SortedTable::Partition::StretchAt(std::string_view sort_key) const {
  if (cached == Cached::kWhole) return {.is_gap = true};
  return stored_ ? stored_->gaps.StretchAt(sort_key) : Gaps::Stretch();
}

std::optional<std::string> SortedTable::Partition::FirstUnknown() const {
  const Gaps::Stretch first = StretchAt("");
  return first.is_gap ? first.until : "";
}

}  // namespace millrace
