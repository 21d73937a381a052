#pragma once

#include <cstdint>
#include <string_view>

#include "core/data/column.h"
#include "core/time/datetime.h"

// The C++ types that stand for SQL types in a function's signature. The others are bool, the signed integers, float,
// double, std::string_view for a string, and Timestamp for TIMESTAMP.
namespace millrace::functions {

struct Date {
  int32_t days;
};
struct TimeOfDay {
  int32_t millis;
};
struct Instant : Timestamp {};  // TIMESTAMP_LTZ.
struct Months {
  int32_t count;
};
struct Duration {
  int64_t millis;
};
struct Bytes {
  std::string_view view;
};
struct Bitmap {
  std::string_view bytes;  // As functions/bitmaps/roaring.h writes them.
};
// As a result, a decimal is an Int128 at the scale of the call's type.
struct Decimal {
  Int128 unscaled;
  int32_t scale;
};

// A value of any type, where it lies in its column.
struct Value {
  const Column* column;
  size_t row;
  const Type* type;

  bool IsNull() const { return column->IsNull(row); }
  template <typename T>
  T As() const {
    return column->Get<T>(row);
  }
  // A field of a ROW value.
  Value field(size_t index) const { return {&column->child(index), row, &type->child(index)}; }
  void AppendTo(Column& out) const { out.AppendFrom(*column, row); }
};

// The elements of an ARRAY, or the keys or values of a MAP or MULTISET.
class Elements {
 public:
  explicit Elements(Value list, size_t child = 0)
      : column_(&list.column->child(child)),
        type_(&list.type->child(child)),
        begin_(list.column->offsets()[list.row]),
        end_(list.column->offsets()[list.row + 1]) {}

  size_t size() const { return end_ - begin_; }
  Value operator[](size_t index) const { return {column_, begin_ + index, type_}; }
  void AppendTo(Column& out) const { out.AppendRange(*column_, begin_, end_); }

 private:
  const Column* column_;
  const Type* type_;
  size_t begin_;
  size_t end_;
};

struct Entries {
  explicit Entries(Value map) : keys(map, 0), values(map, 1) {}
  size_t size() const { return keys.size(); }

  Elements keys;
  Elements values;
};

// Orders two values of one type: negative, zero or positive. NULL comes first and equals NULL, NaN comes last and
// equals NaN, and the order of a map's entries does not count.
int CompareValues(Value left, Value right);
inline bool EqualValues(Value left, Value right) { return CompareValues(left, right) == 0; }

}  // namespace millrace::functions
