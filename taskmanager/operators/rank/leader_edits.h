#pragma once

#include <span>
#include <vector>

#include "taskmanager/operators/rank/leaders.h"

namespace millrace {

// How one partition's leaders differ from those that were last emitted. It lets changes be found without a look at the
// rows that have stayed. If `a b c` has become `a x c y`, the edits are:
//   at 1  b is gone      at 1  x is new      at 3  y is new
class LeaderEdits {
 public:
  struct Edit {
    bool is_new() const { return dropped == kNew; }

    static constexpr uint32_t kNew = UINT32_MAX;
    size_t position = 0;      // Of a new row, or of the row that now follows one that is gone.
    uint32_t dropped = kNew;  // Which of the dropped rows is gone.
  };

  // Each costs as much as there are edits, so a caller must keep them few.
  void NoteInsert(size_t position);
  void NoteRemove(size_t position, const Candidate& removed);
  void Clear();

  // By position. At one position, the rows that are gone come first.
  std::span<const Edit> edits() const { return edits_; }
  // The rows that are gone, in the order in which they went.
  size_t dropped_count() const { return dropped_ends_.size(); }
  Candidate Dropped(size_t which) const;

 private:
  // The first edit that lies neither before the position nor in the gap before it.
  std::vector<Edit>::iterator FirstAt(size_t position);

  std::vector<Edit> edits_;
  Buffer dropped_;
  std::vector<size_t> dropped_ends_;
};

}  // namespace millrace
