#include "taskmanager/operators/rank/leaders.h"

#include <algorithm>

namespace millrace {
namespace {

size_t BytesOf(const Candidate& candidate) {
  constexpr size_t kAllocatorRounding = 16;
  return candidate.sort_key().size() + candidate.row().size() + kAllocatorRounding;
}

}  // namespace

Candidate::Candidate(std::string_view order, std::string_view sequence, std::string_view row)
    : order_size_(order.size()), sequence_size_(sequence.size()) {
  bytes_.reserve(order.size() + sequence.size() + row.size());
  bytes_.append(order).append(sequence).append(row);
}

size_t Leaders::FirstTie(std::string_view order) const {
  return std::ranges::lower_bound(rows_, order, {}, &Candidate::order) - rows_.begin();
}

size_t Leaders::PastTies(std::string_view order) const {
  return std::ranges::upper_bound(rows_, order, {}, &Candidate::order) - rows_.begin();
}

void Leaders::Insert(size_t position, Candidate candidate) {
  row_bytes_ += BytesOf(candidate);
  rows_.insert(rows_.begin() + static_cast<std::ptrdiff_t>(position), std::move(candidate));
}

Candidate Leaders::Remove(size_t position) {
  Candidate removed = std::move(rows_[position]);
  rows_.erase(rows_.begin() + static_cast<std::ptrdiff_t>(position));
  row_bytes_ -= BytesOf(removed);
  return removed;
}

void Leaders::Save(Buffer& out) const {
  for (const Candidate& candidate : rows_) {
    out.AppendSized(candidate.order());
    out.AppendSized(candidate.sort_key().substr(candidate.order().size()));
    out.AppendSized(candidate.row());
    out.AppendVarint(candidate.shown);
  }
}

void Leaders::Load(ByteReader& in) {
  while (!in.AtEnd()) {
    Insert(rows_.size(), Candidate{in.ReadSized(), in.ReadSized(), in.ReadSized()});
    rows_.back().shown = in.ReadVarint();
  }
}

}  // namespace millrace
