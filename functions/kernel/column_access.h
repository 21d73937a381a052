#pragma once

#include <optional>
#include <type_traits>

#include "functions/kernel/call.h"
#include "functions/kernel/values.h"

// Moves the types of values.h out of columns and into them.
namespace millrace::functions {

template <typename T>
inline constexpr bool kIsOptional = false;
template <typename T>
inline constexpr bool kIsOptional<std::optional<T>> = true;

template <typename T, typename... Candidates>
inline constexpr bool kIsOneOf = std::disjunction_v<std::is_same<T, Candidates>...>;

// Whether T is just what a fixed-width column holds.
template <typename T>
inline constexpr bool kIsStored = std::is_arithmetic_v<T> || kIsOneOf<T, Date, TimeOfDay, Months, Duration>;

// The kind of SQL type that T stands for. kNull means any.
template <typename T>
consteval TypeKind KindOf() {
  using enum TypeKind;
  if constexpr (kIsOptional<T>) return KindOf<typename T::value_type>();
  if (kIsOneOf<T, bool>) return kBoolean;
  if (kIsOneOf<T, int8_t>) return kTinyInt;
  if (kIsOneOf<T, int16_t>) return kSmallInt;
  if (kIsOneOf<T, int32_t>) return kInt;
  if (kIsOneOf<T, int64_t>) return kBigInt;
  if (kIsOneOf<T, float>) return kFloat;
  if (kIsOneOf<T, double>) return kDouble;
  if (kIsOneOf<T, Decimal, Int128>) return kDecimal;
  if (kIsOneOf<T, std::string_view>) return kVarchar;
  if (kIsOneOf<T, Bytes>) return kVarbinary;
  if (kIsOneOf<T, Bitmap>) return kBitmap;
  if (kIsOneOf<T, Date>) return kDate;
  if (kIsOneOf<T, TimeOfDay>) return kTime;
  if (kIsOneOf<T, Timestamp>) return kTimestamp;
  if (kIsOneOf<T, Instant>) return kTimestampLtz;
  if (kIsOneOf<T, Months>) return kIntervalYearMonth;
  if (kIsOneOf<T, Duration>) return kIntervalDayTime;
  if (kIsOneOf<T, Elements>) return kArray;
  if (kIsOneOf<T, Entries>) return kMap;
  return kNull;
}

// Reads an operand's rows as T. Only a std::optional tells of a NULL.
template <typename T>
class Reader {
 public:
  explicit Reader(const Operand& operand)
      : column_(operand.column.get()),
        type_(operand.type),
        data_(column_->data().data()),
        offsets_(column_->offsets()),
        mask_(operand.row_mask()) {}

  T operator()(size_t row) const {
    row &= mask_;
    if constexpr (kIsOptional<T>) {
      return column_->IsNull(row) ? T() : T(Read<typename T::value_type>(row));
    } else {
      return Read<T>(row);
    }
  }

 private:
  template <typename U>
  U Read(size_t row) const {
    if constexpr (std::is_same_v<U, bool>) {
      return data_[row] != 0;
    } else if constexpr (kIsStored<U>) {
      return reinterpret_cast<const U*>(data_)[row];
    } else if constexpr (kIsOneOf<U, std::string_view, Bytes, Bitmap>) {
      return U{std::string_view(data_ + offsets_[row], offsets_[row + 1] - offsets_[row])};
    } else if constexpr (std::is_same_v<U, Decimal>) {
      return {Read<Int128>(row), type_->scale()};
    } else if constexpr (kIsOneOf<U, Timestamp, Instant>) {
      return U{GetTimestamp(*column_, row)};
    } else {
      return U(Value{column_, row, type_});
    }
  }

  const Column* column_;
  const Type* type_;
  // Copied from the column, so that a loop can keep them in registers.
  const char* data_;
  const uint32_t* offsets_;
  size_t mask_;
};

template <typename T>
void AppendResult(const T& value, Column& out) {
  if constexpr (kIsOptional<T>) {
    if (value) {
      AppendResult(*value, out);
    } else {
      out.AppendNull();
    }
  } else if constexpr (kIsOneOf<T, Timestamp, Instant>) {
    AppendTimestamp(value, out);
  } else if constexpr (std::is_same_v<T, Bytes>) {
    out.AppendBytes(value.view);
  } else if constexpr (std::is_same_v<T, Value>) {
    value.AppendTo(out);
  } else {
    static_assert(kIsStored<T> || std::is_same_v<T, std::string_view>);
    out.Append<T>(value);
  }
}

}  // namespace millrace::functions
