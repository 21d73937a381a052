#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace millrace {

using Int128 = __int128;
using UInt128 = unsigned __int128;

// The numbers are stored in job graphs. Each comment names what a column holds.
enum class TypeKind : uint8_t {
  kNull = 0,                // The type of a bare NULL. uint8_t, always NULL.
  kBoolean = 1,             // uint8_t, 0 or 1.
  kTinyInt = 2,             // int8_t.
  kSmallInt = 3,            // int16_t.
  kInt = 4,                 // int32_t.
  kBigInt = 5,              // int64_t.
  kFloat = 6,               // float.
  kDouble = 7,              // double.
  kDecimal = 8,             // Int128, unscaled.
  kChar = 9,                // UTF-8 bytes.
  kVarchar = 10,            // UTF-8 bytes.
  kBinary = 11,             // Bytes.
  kVarbinary = 12,          // Bytes.
  kDate = 13,               // int32_t days since 1970.
  kTime = 14,               // int32_t milliseconds since midnight.
  kTimestamp = 15,          // Since 1970: int64_t microseconds up to precision 6, Int128 nanoseconds above.
  kTimestampLtz = 16,       // As kTimestamp, in UTC.
  kIntervalYearMonth = 17,  // int32_t months.
  kIntervalDayTime = 18,    // int64_t milliseconds.
  kArray = 19,              // Offsets into one child.
  kMap = 20,                // Offsets into two children: keys and values.
  kMultiset = 21,           // Like a map from each element to its INT count.
  kRow = 22,                // A child for each field. A STRUCTURED type is a row with a class name.
  kVariant = 23,            // JSON text in one spelling, so that equal values have equal bytes.
  kBitmap = 24,             // A Roaring bitmap, likewise in one spelling.
};

enum class Layout : uint8_t { kUInt8, kInt8, kInt16, kInt32, kInt64, kInt128, kFloat, kDouble, kBytes, kList, kStruct };

struct Field;

// A SQL type. Cheap to copy. The factories give nullable types, and do not check their bounds.
class Type {
 public:
  static constexpr int32_t kMaxLength = std::numeric_limits<int32_t>::max();
  static constexpr int32_t kMaxDecimalPrecision = 38;

  Type() = default;
  explicit Type(TypeKind kind, int32_t precision = 0, int32_t scale = 0)
      : kind_(kind), precision_(precision), scale_(scale) {}
  Type(TypeKind kind, std::vector<Field> children, std::string class_name = {});

  static Type Null() { return {}; }
  static Type Boolean() { return Type(TypeKind::kBoolean); }
  static Type TinyInt() { return Type(TypeKind::kTinyInt); }
  static Type SmallInt() { return Type(TypeKind::kSmallInt); }
  static Type Int() { return Type(TypeKind::kInt); }
  static Type BigInt() { return Type(TypeKind::kBigInt); }
  static Type Float() { return Type(TypeKind::kFloat); }
  static Type Double() { return Type(TypeKind::kDouble); }
  static Type Decimal(int32_t precision, int32_t scale) { return Type(TypeKind::kDecimal, precision, scale); }
  static Type Char(int32_t length) { return Type(TypeKind::kChar, length); }
  static Type Varchar(int32_t length) { return Type(TypeKind::kVarchar, length); }
  static Type String() { return Varchar(kMaxLength); }
  static Type Binary(int32_t length) { return Type(TypeKind::kBinary, length); }
  static Type Varbinary(int32_t length) { return Type(TypeKind::kVarbinary, length); }
  static Type Bytes() { return Varbinary(kMaxLength); }
  static Type Date() { return Type(TypeKind::kDate); }
  static Type Time(int32_t precision) { return Type(TypeKind::kTime, precision); }
  static Type Timestamp(int32_t precision) { return Type(TypeKind::kTimestamp, precision); }
  static Type TimestampLtz(int32_t precision) { return Type(TypeKind::kTimestampLtz, precision); }
  static Type IntervalYearMonth() { return Type(TypeKind::kIntervalYearMonth); }
  static Type IntervalDayTime() { return Type(TypeKind::kIntervalDayTime); }
  static Type Array(Type element);
  static Type Map(Type key, Type value);
  static Type Multiset(Type element);
  static Type Row(std::vector<Field> fields);
  static Type Structured(std::string class_name, std::vector<Field> fields);  // The name is not empty.
  static Type Variant() { return Type(TypeKind::kVariant); }
  static Type Bitmap() { return Type(TypeKind::kBitmap); }

  TypeKind kind() const { return kind_; }
  bool nullable() const { return nullable_; }
  int32_t precision() const { return precision_; }
  int32_t length() const { return precision_; }
  int32_t scale() const { return scale_; }
  std::span<const Field> children() const;
  const Type& child(size_t index) const;
  std::string_view class_name() const;  // Empty unless the type is STRUCTURED.
  Layout layout() const;

  Type WithChildren(std::vector<Field> children) const;
  Type WithNullable(bool nullable) const;
  Type NotNull() const { return WithNullable(false); }
  Type Nullable() const { return WithNullable(true); }

  bool IsInteger() const { return kind_ >= TypeKind::kTinyInt && kind_ <= TypeKind::kBigInt; }
  bool IsFloating() const { return kind_ == TypeKind::kFloat || kind_ == TypeKind::kDouble; }
  bool IsNumeric() const { return kind_ >= TypeKind::kTinyInt && kind_ <= TypeKind::kDecimal; }
  bool IsString() const { return kind_ == TypeKind::kChar || kind_ == TypeKind::kVarchar; }
  bool IsBinary() const { return kind_ == TypeKind::kBinary || kind_ == TypeKind::kVarbinary; }
  bool IsTimestamp() const { return kind_ == TypeKind::kTimestamp || kind_ == TypeKind::kTimestampLtz; }
  bool IsTemporal() const { return kind_ >= TypeKind::kDate && kind_ <= TypeKind::kTimestampLtz; }
  bool IsInterval() const { return kind_ == TypeKind::kIntervalYearMonth || kind_ == TypeKind::kIntervalDayTime; }
  bool IsNested() const { return kind_ >= TypeKind::kArray && kind_ <= TypeKind::kRow; }
  bool IsStructured() const { return !class_name().empty(); }
  bool IsVariant() const { return kind_ == TypeKind::kVariant; }
  bool IsBitmap() const { return kind_ == TypeKind::kBitmap; }
  bool HasLength() const { return IsString() || IsBinary(); }
  bool HoldsVariant() const;  // The type is VARIANT, or contains it at any depth.
  bool HoldsBitmap() const;   // Likewise.

  // As Flink prints it: "DECIMAL(5, 2) NOT NULL", "ROW<`x` INT>".
  std::string ToString() const;

  // Nullability, field names and class names count.
  bool operator==(const Type& other) const;

 private:
  struct Nested;

  TypeKind kind_ = TypeKind::kNull;
  bool nullable_ = true;
  int32_t precision_ = 0;
  int32_t scale_ = 0;
  std::shared_ptr<const Nested> nested_;
};

struct Field {
  std::string name;
  Type type;

  bool operator==(const Field&) const = default;
};

std::vector<Type> TypesOf(std::span<const Field> fields);

// The name between backticks, with its own backticks doubled.
std::string QuoteIdentifier(std::string_view name);
// The text between single quotes, with its own doubled.
std::string QuoteString(std::string_view text);

// Calls `visit(T{})` with the C++ type of a layout before kBytes.
template <typename Visit>
decltype(auto) VisitFixedWidth(Layout layout, Visit&& visit) {
  switch (layout) {
    case Layout::kInt8:
      return visit(int8_t{});
    case Layout::kInt16:
      return visit(int16_t{});
    case Layout::kInt32:
      return visit(int32_t{});
    case Layout::kInt64:
      return visit(int64_t{});
    case Layout::kInt128:
      return visit(Int128{});
    case Layout::kFloat:
      return visit(float{});
    case Layout::kDouble:
      return visit(double{});
    default:
      return visit(uint8_t{});
  }
}

}  // namespace millrace
