#include "taskmanager/operators/rank/leader_edits.h"

#include <algorithm>

namespace millrace {

std::vector<LeaderEdits::Edit>::iterator LeaderEdits::FirstAt(size_t position) {
  return std::ranges::partition_point(edits_, [&](const Edit& edit) {
    return edit.position < position || (edit.position == position && !edit.is_new());
  });
}

void LeaderEdits::NoteInsert(size_t position) {
  const auto added = edits_.insert(FirstAt(position), {position});
  for (Edit& later : std::span(added + 1, edits_.end())) ++later.position;
}

void LeaderEdits::NoteRemove(size_t position, const Candidate& removed) {
  auto next = FirstAt(position);
  if (next != edits_.end() && next->position == position) {
    next = edits_.erase(next);  // The row was new, so it has never been emitted.
  } else {
    next = edits_.insert(next, {position, static_cast<uint32_t>(dropped_count())}) + 1;
    removed.AppendTo(dropped_);
    dropped_ends_.push_back(dropped_.size());
  }
  for (Edit& later : std::span(next, edits_.end())) --later.position;
}

Candidate LeaderEdits::Dropped(size_t which) const {
  const size_t begin = which == 0 ? 0 : dropped_ends_[which - 1];
  return Candidate::Parse(dropped_.view().substr(begin, dropped_ends_[which] - begin));
}

void LeaderEdits::Clear() {
  edits_.clear();
  dropped_ends_.clear();
  dropped_.Clear();
  // A bundle has the edits of thousands of partitions, which are kept for their capacity.
  constexpr size_t kMostKeptBytes = 1 << 10;
  if (dropped_.capacity() > kMostKeptBytes) dropped_ = Buffer();
}

}  // namespace millrace
