#include "taskmanager/operators/ordered/row_log.h"

#include <algorithm>

namespace millrace {

std::string_view RowLog::Row(uint64_t row) const {
  const size_t start = starts_[row - base_];
  return bytes_.view().substr(start, row + 1 < end() ? starts_[row + 1 - base_] - start : SIZE_MAX);
}

std::string_view RowLog::Part(uint64_t row, size_t part) const {
  ByteReader in(Row(row));
  for (; part > 0; --part) in.ReadSized();
  return in.ReadSized();
}

void RowLog::ForgetBefore(uint64_t row) {
  begin_ = std::max(begin_, row);
  // Moving the rest only once half is forgotten costs each row a constant.
  if (begin_ == base_ || begin_ - base_ < end() - begin_) return;
  const size_t cut = begin_ < end() ? starts_[begin_ - base_] : bytes_.size();
  Buffer rest;
  rest.Append(bytes_.view().substr(cut));
  bytes_ = std::move(rest);
  starts_ = std::vector(starts_.begin() + static_cast<std::ptrdiff_t>(begin_ - base_), starts_.end());
  for (size_t& start : starts_) start -= cut;
  base_ = begin_;
}

void RowLog::Save(Buffer& out) const {
  out.AppendVarint(begin_);
  out.AppendVarint(end() - begin_);
  for (uint64_t row = begin_; row < end(); ++row) out.AppendSized(Row(row));
}

void RowLog::Load(ByteReader& in) {
  begin_ = in.ReadVarint();
  base_ = begin_;
  for (uint64_t left = in.ReadVarint(); left > 0; --left) {
    AddRow();
    bytes_.Append(in.ReadSized());
  }
}

}  // namespace millrace
