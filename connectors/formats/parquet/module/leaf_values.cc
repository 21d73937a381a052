#include "connectors/formats/parquet/module/leaf_values.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "connectors/formats/parquet/module/file_schema.h"
#include "connectors/formats/parquet/module/parquet.h"
#include "core/data/decimal.h"

namespace millrace::connectors::columnar {
namespace {

constexpr int64_t kFirstGregorianDay = -141'427;
constexpr int64_t kFirstJulianDay = -kJulianDayOf1970;

// The day that has the same year, month and day in the Gregorian calendar as this one has in the Julian.
int64_t SameDateInGregorian(int64_t day) {
  constexpr int64_t kDaysOfFourYears = 1461;
  constexpr int64_t kDaysFromYearZeroTo1970 = 719'470;  // From its first of March, in the Julian calendar.
  const int64_t since_march = day + kDaysFromYearZeroTo1970;
  const int64_t year = FloorDiv(4 * since_march + 3, kDaysOfFourYears);
  const int64_t day_of_year = since_march - FloorDiv(kDaysOfFourYears * year, 4);
  return DaysFromCivil({.year = static_cast<int32_t>(year), .month = 3, .day = 1}) + day_of_year;
}

// In two's complement, with the most significant byte first. One that is too long becomes a number that fits no column.
Int128 BigEndianInteger(std::string_view bytes) {
  Int128 value = !bytes.empty() && static_cast<int8_t>(bytes[0]) < 0 ? -1 : 0;
  for (const char byte : bytes) {
    if (__builtin_mul_overflow(value, 256, &value)) return std::numeric_limits<Int128>::max();
    value += static_cast<uint8_t>(byte);
  }
  return value;
}

std::string UuidText(std::string_view bytes) {
  const auto hex = [&](size_t begin, size_t count) {
    return fmt::format("{:02x}",
                       fmt::join(std::span(reinterpret_cast<const uint8_t*>(bytes.data()) + begin, count), ""));
  };
  return fmt::format("{}-{}-{}-{}-{}", hex(0, 4), hex(4, 2), hex(6, 2), hex(8, 2), hex(10, 6));
}

template <typename T>
void CopyValues(std::span<const T> values, Column& out) {
  std::ranges::copy(values, out.Extend<T>(values.size()));
}

}  // namespace

LeafValues::LeafValues(const ColumnMatch& column, const parquet::ColumnDescriptor& leaf, const TimestampRules& rules)
    : column_(column), leaf_(leaf), stored_kind_(column.stored->type->kind()) {
  const parquet::LogicalType& logical = *leaf.logical_type();
  is_unsigned_ = logical.is_int() && !static_cast<const parquet::IntLogicalType&>(logical).is_signed();
  if (logical.is_time() || logical.is_timestamp()) {
    units_per_second_ = static_cast<int64_t>(kPowersOfTen[DigitsOf(logical)]);
  }
  const bool holds_instants = leaf.physical_type() == parquet::Type::INT96 || stored_kind_ == TypeKind::kTimestampLtz;
  const bool wants_local_times = column.type.kind() == TypeKind::kTimestamp;
  if (column.type.IsTimestamp() && (rules.is_from_flink || (holds_instants && wants_local_times))) rules_ = rules;
}

void LeafValues::Append(std::span<const bool> values, Column& out) const {
  std::ranges::copy(values, out.Extend<uint8_t>(values.size()));
}

void LeafValues::Append(std::span<const int32_t> values, Column& out) const {
  if (column_.type.kind() == TypeKind::kInt && !is_unsigned_) return CopyValues(values, out);
  for (const int32_t value : values) AppendInteger(is_unsigned_ ? Int128{static_cast<uint32_t>(value)} : value, out);
}

void LeafValues::Append(std::span<const int64_t> values, Column& out) const {
  if (column_.type.kind() == TypeKind::kBigInt && !is_unsigned_) return CopyValues(values, out);
  for (const int64_t value : values) AppendInteger(is_unsigned_ ? Int128{static_cast<uint64_t>(value)} : value, out);
}

void LeafValues::Append(std::span<const parquet::Int96> values, Column& out) const {
  for (const parquet::Int96& value : values) {
    const auto nanos = static_cast<int64_t>(uint64_t{value.value[1]} << 32 | value.value[0]);
    const int64_t day = static_cast<int32_t>(value.value[2]) - kJulianDayOf1970;
    Timestamp time = Timestamp::FromNanos(Int128{day} * kSecondsPerDay * kNanosPerSecond + nanos);
    // Flink rounds such a time's milliseconds up to a second before 1970, and adds the fraction all the same.
    if (rules_.is_from_java_sql && (day < 0 || nanos < 0) && time.nanos >= 1'000'000) --time.seconds;
    AppendTime(time, out);
  }
}

void LeafValues::Append(std::span<const float> values, Column& out) const {
  for (const float value : values) column_.AppendFloating(value, out);
}

void LeafValues::Append(std::span<const double> values, Column& out) const {
  if (column_.type.kind() == TypeKind::kDouble) return CopyValues(values, out);
  for (const double value : values) column_.AppendFloating(value, out);
}

void LeafValues::Append(std::span<const parquet::ByteArray> values, Column& out) const {
  for (const parquet::ByteArray& value : values)
    AppendBytes({reinterpret_cast<const char*>(value.ptr), value.len}, out);
}

void LeafValues::Append(std::span<const parquet::FixedLenByteArray> values, Column& out) const {
  const bool is_uuid_text = leaf_.logical_type()->is_UUID() && column_.type.IsString();
  for (const parquet::FixedLenByteArray& value : values) {
    const std::string_view bytes(reinterpret_cast<const char*>(value.ptr), leaf_.type_length());
    if (is_uuid_text) {
      out.AppendBytes(UuidText(bytes));
    } else {
      AppendBytes(bytes, out);
    }
  }
}

void LeafValues::AppendInteger(Int128 value, Column& out) const {
  if (units_per_second_ == 0) return column_.AppendNumber(value, out);
  const auto units = static_cast<int64_t>(value);
  if (stored_kind_ == TypeKind::kTime) return column_.AppendNumber(FloorDiv(units, units_per_second_ / 1000), out);
  const int64_t nanos = FloorMod(units, units_per_second_) * (kNanosPerSecond / units_per_second_);
  AppendTime({FloorDiv(units, units_per_second_), static_cast<int32_t>(nanos)}, out);
}

void LeafValues::AppendBytes(std::string_view bytes, Column& out) const {
  if (stored_kind_ == TypeKind::kDecimal) {
    column_.AppendNumber(BigEndianInteger(bytes), out);
  } else {
    column_.AppendBytes(bytes, out);
  }
}

void LeafValues::AppendTime(Timestamp value, Column& out) const {
  if (!rules_.zone.IsUtc()) value.seconds = rules_.zone.ToLocal(value.seconds);
  const int64_t day = FloorDiv(value.seconds, kSecondsPerDay);
  if (rules_.is_from_java_sql && day < kFirstGregorianDay && day >= kFirstJulianDay) {
    value.seconds += (SameDateInGregorian(day) - day) * kSecondsPerDay;
  }
  column_.AppendTime(value, out);
}

std::optional<Column> LeafValues::Bounds(std::string_view least, std::string_view greatest) const {
  // Local times go back when summer time ends.
  if (!rules_.zone.IsUtc()) return std::nullopt;
  Column bounds(column_.type);
  for (const std::string_view plain : {least, greatest}) {
    const auto append_fixed = [&]<typename T>(T value) {
      value = ByteReader(plain).ReadFixed<T>();
      Append(std::span<const T>(&value, 1), bounds);
    };
    if (leaf_.physical_type() == parquet::Type::INT32) {
      append_fixed(int32_t{});
    } else if (leaf_.physical_type() == parquet::Type::INT64) {
      append_fixed(int64_t{});
    } else if (stored_kind_ == TypeKind::kDecimal) {
      AppendBytes(plain, bounds);
    } else if (leaf_.physical_type() == parquet::Type::BYTE_ARRAY) {
      bounds.AppendBytes(plain);  // It may have been cut within a character, and to repair that would move it.
    } else {
      return std::nullopt;
    }
  }
  return bounds;
}

}  // namespace millrace::connectors::columnar
