#include "taskmanager/operators/ordered/row_log.h"

namespace millrace {

void RowLog::ForgetBefore(uint64_t row) {
  if (row <= begin_) return;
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
