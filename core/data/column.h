#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "core/data/buffer.h"
#include "core/data/type.h"

namespace millrace {

class Column;
using ColumnPtr = std::shared_ptr<const Column>;

// Positions of rows in a column or a batch.
using RowList = std::span<const uint32_t>;
inline constexpr uint32_t kNoRow = UINT32_MAX;

// Values of one type in Arrow's layout, with booleans as Arrow's one-byte `bool8`. One thread builds a column by
// appending, then shares it as a ColumnPtr, after which it never changes.
//
// Under a NULL lies an unspecified number, an empty string, an empty list, or a row whose fields are all NULL. The
// last rule lets a field be taken from a ROW column without a copy. Any column may hold NULLs: only the layout of
// its type binds it, and what its values mean is known from the plan.
class Column {
 public:
  explicit Column(Type type);
  // A ROW column without NULLs, over fields of `rows` rows each. Nothing may be appended to it.
  Column(Type type, std::span<const ColumnPtr> fields, size_t rows);

  const Type& type() const { return type_; }
  Layout layout() const { return layout_; }
  size_t size() const { return size_; }
  size_t ByteSize() const;

  bool MayHaveNulls() const { return !validity_.empty(); }
  bool IsNull(size_t row) const { return row / 64 < validity_.size() && (validity_[row / 64] >> (row % 64) & 1) == 0; }
  // Arrow's validity bitmap. It may stop short: rows past its end are not NULL.
  std::span<const uint64_t> validity() const { return validity_; }

  // T is the type that TypeKind names, and std::string_view for strings and binaries.
  template <typename T>
  T Get(size_t row) const {
    if constexpr (std::is_same_v<T, std::string_view>) {
      return {data_.data() + offsets()[row], offsets()[row + 1] - offsets()[row]};
    } else {
      return values<T>()[row];
    }
  }
  std::string_view GetBytes(size_t row) const { return Get<std::string_view>(row); }
  template <typename T>
  const T* values() const {
    return reinterpret_cast<const T*>(data_.data());
  }
  // The values end to end, for a fixed-width or bytes layout.
  std::string_view data() const { return data_.view(); }
  // size() + 1 positions in data() or in the children, for a bytes or list layout.
  const uint32_t* offsets() const { return reinterpret_cast<const uint32_t*>(offsets_.data()); }
  size_t child_count() const { return children_.size(); }
  const Column& child(size_t index) const { return *children_[index]; }
  ColumnPtr SharedChild(size_t index) const { return children_[index]; }

  void Reserve(size_t rows, size_t data_bytes = 0);

  // T is as for Get, and must be spelled out so that a conversion cannot pick the wrong width.
  template <typename T>
  void Append(std::type_identity_t<T> value) {
    if constexpr (std::is_same_v<T, std::string_view>) {
      data_.Append(value);
      FinishBytes();
    } else {
      data_.AppendFixed(value);
      ++size_;
    }
  }
  void AppendBytes(std::string_view value) { Append<std::string_view>(value); }
  void AppendNull() { AppendNulls(1); }
  void AppendNulls(size_t count);

  // Adds fixed-width rows for the caller to fill.
  template <typename T>
  T* Extend(size_t rows) {
    size_ += rows;
    return reinterpret_cast<T*>(data_.Extend(rows * sizeof(T)));
  }
  // Makes fixed-width rows NULL after the fact: one, or each that is NULL in a column of the same size.
  void SetNull(size_t row);
  void AddNullsOf(const Column& other);

  // A string can be written in place: append its pieces to mutable_data(), then call FinishBytes.
  Buffer& mutable_data() { return data_; }
  void FinishBytes() { FinishAt(data_.size()); }
  // A nested value is appended to the children, and then finished.
  Column& mutable_child(size_t index) { return *children_[index]; }
  void FinishList() { FinishAt(children_[0]->size()); }
  void FinishRow() { ++size_; }

  // Copies from another column of the same layout. In `rows`, kNoRow gives NULL.
  void AppendFrom(const Column& source, size_t row) { AppendRange(source, row, row + 1); }
  void AppendRange(const Column& source, size_t begin, size_t end);
  void AppendRows(const Column& source, RowList rows);

  // Drops the rows from `rows` on, and any value that was begun and not finished.
  void Truncate(size_t rows);

  // The column's buffers as bytes for another process. Deserialize needs an empty column, and checks the offsets.
  void Serialize(Buffer& out) const;
  void Deserialize(ByteReader& in);

 private:
  void FinishAt(size_t end) {
    if (end > Type::kMaxLength) [[unlikely]] {
      ThrowTooLarge();
    }
    offsets_.AppendFixed(static_cast<uint32_t>(end));
    ++size_;
  }
  [[noreturn]] static void ThrowTooLarge();
  void GatherBytes(const Column& source, RowList rows);

  Type type_;
  Layout layout_;
  uint8_t width_ = 0;
  size_t size_ = 0;
  Buffer data_;
  Buffer offsets_;
  std::vector<uint64_t> validity_;
  std::vector<std::shared_ptr<Column>> children_;
};

inline ColumnPtr Share(Column&& column) { return std::make_shared<const Column>(std::move(column)); }
ColumnPtr Gather(const Column& source, RowList rows);
std::vector<Column> MakeColumns(std::span<const Type> types);

// Whether two values of one layout are identical. NULL equals NULL, and floats are compared by their bits.
bool SameValue(const Column& left, size_t left_row, const Column& right, size_t right_row);
// Sets `differs[i]` where left_rows[i] and right_rows[i] of the column are not identical.
void MarkDifferences(const Column& column, RowList left_rows, RowList right_rows, std::span<uint8_t> differs);

}  // namespace millrace
