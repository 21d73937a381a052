#include "taskmanager/operators/ordered/row_log.h"

#include <algorithm>

namespace millrace {

void RowLog::ForgetBefore(uint64_t row) {
  // An erasure moves the rest of a page, so it waits until it is worth that.
  constexpr uint64_t kRowsWorthErasing = 32;
  if (row <= begin_ || row - begin_ < std::min(kRowsWorthErasing, (end() - row) / 2)) return;
  rows_.Erase(0, row - begin_);
  begin_ = row;
}

void RowLog::Save(Buffer& out) const {
  rows_.Save(out);
  out.AppendVarint(begin_);
}

void RowLog::Load(ByteReader& in) {
  if (PagedList::IsSavedAt(in)) {
    rows_.Load(in);
    begin_ = in.ReadVarint();
    return;
  }
  // Before format version 3 all rows lay in the entry.
  begin_ = in.ReadVarint();
  for (uint64_t left = in.ReadVarint(); left > 0; --left) Add(in.ReadSized());
}

}  // namespace millrace
