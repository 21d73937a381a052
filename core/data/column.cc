#include "core/data/column.h"

#include <algorithm>

#include "core/error.h"

namespace millrace {
namespace {

bool HasOffsets(Layout layout) { return layout == Layout::kBytes || layout == Layout::kList; }

[[noreturn]] void ThrowMalformed() { throw Error(Fault::kTransient, "a batch from another process is malformed"); }

}  // namespace

Column::Column(Type type) : type_(std::move(type)), layout_(type_.layout()) {
  if (layout_ < Layout::kBytes) width_ = VisitFixedWidth(layout_, [](auto value) -> uint8_t { return sizeof(value); });
  if (HasOffsets(layout_)) offsets_.AppendFixed(uint32_t{0});
  for (const Field& field : type_.children()) children_.push_back(std::make_shared<Column>(field.type));
}

Column::Column(Type type, std::span<const ColumnPtr> fields, size_t rows)
    : type_(std::move(type)), layout_(Layout::kStruct), size_(rows) {
  for (const ColumnPtr& field : fields) children_.push_back(std::const_pointer_cast<Column>(field));
}

size_t Column::ByteSize() const {
  size_t bytes = data_.size() + offsets_.size() + validity_.size() * sizeof(uint64_t);
  for (const auto& child : children_) bytes += child->ByteSize();
  return bytes;
}

void Column::Reserve(size_t rows, size_t data_bytes) {
  data_.Reserve(width_ > 0 ? rows * width_ : layout_ == Layout::kBytes ? data_bytes : 0);
  if (HasOffsets(layout_)) offsets_.Reserve((rows + 1) * sizeof(uint32_t));
  if (layout_ == Layout::kStruct) {
    for (const auto& child : children_) child->Reserve(rows);
  }
}

void Column::AppendNulls(size_t count) {
  if (count == 0) return;
  if (width_ > 0) {
    std::memset(data_.Extend(count * width_), 0, count * width_);
  } else if (layout_ == Layout::kStruct) {
    for (const auto& child : children_) child->AppendNulls(count);
  } else {
    const uint32_t end = offsets()[size_];
    std::fill_n(reinterpret_cast<uint32_t*>(offsets_.Extend(count * sizeof(uint32_t))), count, end);
  }
  size_ += count;
  SetNull(size_ - 1);
  for (size_t row = size_ - count; row < size_; row += 64 - row % 64) {
    validity_[row / 64] &= ~(~uint64_t{0} >> (64 - std::min<size_t>(size_ - row, 64)) << (row % 64));
  }
}

void Column::SetNull(size_t row) {
  if (row / 64 >= validity_.size()) validity_.resize(row / 64 + 1, ~uint64_t{0});
  validity_[row / 64] &= ~(uint64_t{1} << (row % 64));
}

void Column::AddNullsOf(const Column& other) {
  if (validity_.size() < other.validity_.size()) validity_.resize(other.validity_.size(), ~uint64_t{0});
  for (size_t word = 0; word < other.validity_.size(); ++word) validity_[word] &= other.validity_[word];
}

void Column::AppendRange(const Column& source, size_t begin, size_t end) {
  if (begin == end) return;
  const size_t count = end - begin;
  if (width_ > 0) {
    data_.Append(source.data().substr(begin * width_, count * width_));
  } else if (layout_ == Layout::kStruct) {
    for (size_t i = 0; i < children_.size(); ++i) children_[i]->AppendRange(source.child(i), begin, end);
  } else {
    const uint32_t first = source.offsets()[begin];
    const uint32_t last = source.offsets()[end];
    const uint32_t base = offsets()[size_];
    if (size_t{base} + (last - first) > Type::kMaxLength) ThrowTooLarge();
    if (layout_ == Layout::kBytes) data_.Append(source.data().substr(first, last - first));
    for (size_t i = 0; i < children_.size(); ++i) children_[i]->AppendRange(source.child(i), first, last);
    auto* ends = reinterpret_cast<uint32_t*>(offsets_.Extend(count * sizeof(uint32_t)));
    for (size_t i = 0; i < count; ++i) ends[i] = source.offsets()[begin + i + 1] - first + base;
  }
  if (source.MayHaveNulls()) {
    for (size_t i = 0; i < count; ++i) {
      if (source.IsNull(begin + i)) SetNull(size_ + i);
    }
  }
  size_ += count;
}

void Column::AppendRows(const Column& source, RowList rows) {
  const size_t base = size_;
  bool padded = false;
  for (const uint32_t row : rows) padded |= row == kNoRow;
  if (width_ > 0) {
    VisitFixedWidth(layout_, [&]<typename T>(T) {
      const T* from = source.values<T>();
      T* to = Extend<T>(rows.size());
      for (const uint32_t row : rows) *to++ = row == kNoRow ? T{} : from[row];
    });
  } else if (layout_ == Layout::kBytes) {
    GatherBytes(source, rows);
  } else if (layout_ == Layout::kStruct) {
    for (size_t i = 0; i < children_.size(); ++i) children_[i]->AppendRows(source.child(i), rows);
    size_ += rows.size();
  } else {
    for (const uint32_t row : rows) {
      if (row == kNoRow) {
        AppendNull();
      } else {
        AppendFrom(source, row);
      }
    }
  }
  if (!padded && !source.MayHaveNulls()) return;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (rows[i] == kNoRow || source.IsNull(rows[i])) SetNull(base + i);
  }
}

void Column::GatherBytes(const Column& source, RowList rows) {
  const uint32_t* from = source.offsets();
  size_t end = data_.size();
  auto* ends = reinterpret_cast<uint32_t*>(offsets_.Extend(rows.size() * sizeof(uint32_t)));
  for (const uint32_t row : rows) {
    if (row != kNoRow) end += from[row + 1] - from[row];
    *ends++ = static_cast<uint32_t>(end);
  }
  if (end > Type::kMaxLength) ThrowTooLarge();
  data_.Reserve(end);
  // Filters keep long runs of neighbours, and each run is one copy.
  for (size_t i = 0; i < rows.size();) {
    const uint32_t first = rows[i++];
    if (first == kNoRow) continue;
    uint32_t next = first + 1;
    for (; i < rows.size() && rows[i] == next; ++i) ++next;
    data_.Append({source.data_.data() + from[first], from[next] - from[first]});
  }
  size_ += rows.size();
}

void Column::Truncate(size_t rows) {
  size_ = std::min(size_, rows);
  size_t child_rows = size_;
  if (width_ > 0) data_.Resize(size_ * width_);
  if (HasOffsets(layout_)) {
    offsets_.Resize((size_ + 1) * sizeof(uint32_t));
    child_rows = offsets()[size_];
    if (layout_ == Layout::kBytes) data_.Resize(child_rows);
  }
  for (const auto& child : children_) child->Truncate(child_rows);
  if (size_ / 64 < validity_.size()) {
    validity_.resize((size_ + 63) / 64);
    if (size_ % 64 != 0) validity_.back() |= ~uint64_t{0} << (size_ % 64);
  }
}

void Column::Serialize(Buffer& out) const {
  out.AppendVarint(size_);
  out.AppendSized({reinterpret_cast<const char*>(validity_.data()), validity_.size() * sizeof(uint64_t)});
  out.Append(offsets_.view());
  out.AppendSized(data_.view());
  for (const auto& child : children_) child->Serialize(out);
}

void Column::Deserialize(ByteReader& in) {
  size_ = in.ReadVarint();
  const std::string_view validity = in.ReadSized();
  if (size_ > Type::kMaxLength || validity.size() % 8 != 0 || validity.size() / 8 > (size_ + 63) / 64) ThrowMalformed();
  validity_.resize(validity.size() / 8);
  std::copy(validity.begin(), validity.end(), reinterpret_cast<char*>(validity_.data()));
  size_t inner_size = size_;
  if (HasOffsets(layout_)) {
    offsets_.Clear();
    offsets_.Append(in.Read((size_ + 1) * sizeof(uint32_t)));
    if (!std::is_sorted(offsets(), offsets() + size_ + 1)) ThrowMalformed();
    inner_size = offsets()[size_];
  }
  data_.Append(in.ReadSized());
  if (data_.size() != (layout_ == Layout::kBytes ? inner_size : size_ * width_)) ThrowMalformed();
  for (const auto& child : children_) {
    child->Deserialize(in);
    if (child->size() != inner_size) ThrowMalformed();
  }
}

void Column::ThrowTooLarge() { throw Error(Fault::kData, "the values of one column in one batch exceed 2 GiB"); }

ColumnPtr Gather(const Column& source, RowList rows) {
  auto gathered = std::make_shared<Column>(source.type());
  gathered->AppendRows(source, rows);
  return gathered;
}

std::vector<Column> MakeColumns(std::span<const Type> types) {
  std::vector<Column> columns;
  columns.reserve(types.size());
  for (const Type& type : types) columns.emplace_back(type);
  return columns;
}

bool SameValue(const Column& left, size_t left_row, const Column& right, size_t right_row) {
  if (left.IsNull(left_row) || right.IsNull(right_row)) return left.IsNull(left_row) == right.IsNull(right_row);
  if (left.layout() == Layout::kBytes) return left.GetBytes(left_row) == right.GetBytes(right_row);
  if (left.layout() < Layout::kBytes) {
    return VisitFixedWidth(left.layout(), [&]<typename T>(T) {
      return std::memcmp(left.values<T>() + left_row, right.values<T>() + right_row, sizeof(T)) == 0;
    });
  }
  size_t count = 1;
  if (left.layout() == Layout::kList) {
    count = left.offsets()[left_row + 1] - left.offsets()[left_row];
    if (count != right.offsets()[right_row + 1] - right.offsets()[right_row]) return false;
    left_row = left.offsets()[left_row];
    right_row = right.offsets()[right_row];
  }
  for (size_t child = 0; child < left.child_count(); ++child) {
    for (size_t i = 0; i < count; ++i) {
      if (!SameValue(left.child(child), left_row + i, right.child(child), right_row + i)) return false;
    }
  }
  return true;
}

void MarkDifferences(const Column& column, RowList left_rows, RowList right_rows, std::span<uint8_t> differs) {
  if (column.layout() == Layout::kInt64 && !column.MayHaveNulls()) {
    const auto* values = column.values<int64_t>();
    for (size_t i = 0; i < differs.size(); ++i) differs[i] |= values[left_rows[i]] != values[right_rows[i]];
    return;
  }
  for (size_t i = 0; i < differs.size(); ++i) {
    if (differs[i] == 0) differs[i] = !SameValue(column, left_rows[i], column, right_rows[i]);
  }
}

}  // namespace millrace
