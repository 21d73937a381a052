#include "connectors/formats/parquet/module/leaf_writer.h"

#include <fmt/format.h>

#include <array>

#include "connectors/formats/parquet/module/file_schema.h"
#include "connectors/formats/parquet/module/parquet.h"
#include "core/data/decimal.h"

namespace millrace::connectors::columnar {
namespace {

constexpr size_t kSlotsPerCall = 1024;

// `convert` takes a row, and the value's position among those of one call of the library.
template <typename Physical>
void WriteValues(const Slots& slots, parquet::ColumnWriter& writer, auto convert) {
  std::array<typename Physical::c_type, kSlotsPerCall> values;
  for (size_t first = 0; first < slots.rows.size(); first += kSlotsPerCall) {
    const size_t count = std::min(kSlotsPerCall, slots.rows.size() - first);
    size_t present = 0;
    for (const uint32_t row : std::span(slots.rows).subspan(first, count)) {
      if (row == kNoRow) continue;
      values[present] = convert(row, present);
      ++present;
    }
    static_cast<parquet::TypedColumnWriter<Physical>&>(writer).WriteBatch(
        static_cast<int64_t>(count), &slots.definitions[first],
        slots.repetitions.empty() ? nullptr : &slots.repetitions[first], values.data());
  }
}

template <typename Physical, typename T>
void WritePlain(const Column& column, const Slots& slots, parquet::ColumnWriter& writer) {
  WriteValues<Physical>(slots, writer, [&](uint32_t row, size_t) { return column.Get<T>(row); });
}

void WriteFixed(const Column& column, const Slots& slots, parquet::ColumnWriter& writer) {
  const auto length = static_cast<size_t>(writer.descr()->type_length());
  WriteValues<parquet::FLBAType>(slots, writer, [&](uint32_t row, size_t) {
    const std::string_view bytes = column.GetBytes(row);
    if (bytes.size() != length) {
      throw Error(Fault::kData, fmt::format("a value has {} bytes, and must have {}", bytes.size(), length));
    }
    return parquet::FixedLenByteArray(reinterpret_cast<const uint8_t*>(bytes.data()));
  });
}

void WriteDecimals(const Column& column, const Slots& slots, parquet::ColumnWriter& writer) {
  if (writer.type() == parquet::Type::INT32) return WritePlain<parquet::Int32Type, Int128>(column, slots, writer);
  if (writer.type() == parquet::Type::INT64) return WritePlain<parquet::Int64Type, Int128>(column, slots, writer);
  const size_t unused = sizeof(Int128) - writer.descr()->type_length();
  std::vector<UInt128> big_endian(kSlotsPerCall);
  WriteValues<parquet::FLBAType>(slots, writer, [&](uint32_t row, size_t place) {
    const auto value = static_cast<UInt128>(column.Get<Int128>(row));
    big_endian[place] = UInt128{__builtin_bswap64(static_cast<uint64_t>(value))} << 64 |
                        __builtin_bswap64(static_cast<uint64_t>(value >> 64));
    return parquet::FixedLenByteArray(reinterpret_cast<const uint8_t*>(&big_endian[place]) + unused);
  });
}

[[noreturn]] void RejectTimestamp(Timestamp value, std::string_view why, std::string hint) {
  Buffer text;
  FormatTimestamp(value, kShortestFraction, text);
  throw Error(Fault::kData, fmt::format("the timestamp {} {}", text.view(), why), std::move(hint));
}

Timestamp InstantOf(Timestamp local, const TimeZone& zone) {
  if (zone.IsUtc()) return local;
  const int64_t seconds = zone.ToUtc(local.seconds);
  if (zone.ToLocal(seconds) != local.seconds) {
    RejectTimestamp(local, fmt::format("does not exist in this machine's time zone, {}", zone.name()),
                    "set 'parquet.utc-timezone' = 'true'");
  }
  return {seconds, local.nanos};
}

void WriteTimestamps(const Column& column, const Slots& slots, const TimeZone& zone, parquet::ColumnWriter& writer) {
  if (writer.type() == parquet::Type::INT96) {
    return WriteValues<parquet::Int96Type>(slots, writer, [&](uint32_t row, size_t) {
      const Timestamp value = InstantOf(GetTimestamp(column, row), zone);
      const uint64_t nanos = value.second_of_day() * kNanosPerSecond + value.nanos;
      return parquet::Int96{{static_cast<uint32_t>(nanos), static_cast<uint32_t>(nanos >> 32),
                             static_cast<uint32_t>(value.days() + kJulianDayOf1970)}};
    });
  }
  const auto units_per_second = static_cast<int64_t>(kPowersOfTen[DigitsOf(*writer.descr()->logical_type())]);
  const int64_t nanos_per_unit = kNanosPerSecond / units_per_second;
  WriteValues<parquet::Int64Type>(slots, writer, [&](uint32_t row, size_t) {
    const Timestamp value = InstantOf(GetTimestamp(column, row), zone);
    const Int128 units = Int128{value.seconds} * units_per_second + value.nanos / nanos_per_unit;
    if (!FitsInt64(units)) {
      RejectTimestamp(value, "is too far from 1970 for 64 bits of nanoseconds",
                      "set 'parquet.timestamp.time.unit' = 'micros'");
    }
    return static_cast<int64_t>(units);
  });
}

}  // namespace

void WriteLeaf(const Column& column, const Type& type, const Slots& slots, const TimeZone& zone,
               parquet::ColumnWriter& writer) {
  if (type.IsTimestamp()) {
    return WriteTimestamps(column, slots, type.kind() == TypeKind::kTimestamp ? zone : TimeZone(), writer);
  }
  if (type.IsBinary() && writer.type() == parquet::Type::FIXED_LEN_BYTE_ARRAY) return WriteFixed(column, slots, writer);
  if (type.kind() == TypeKind::kTime && writer.type() == parquet::Type::INT64) {
    return WriteValues<parquet::Int64Type>(
        slots, writer, [&](uint32_t row, size_t) { return int64_t{column.Get<int32_t>(row)} * 1000; });
  }
  switch (column.layout()) {
    case Layout::kUInt8:
      return WritePlain<parquet::BooleanType, uint8_t>(column, slots, writer);
    case Layout::kInt8:
      return WritePlain<parquet::Int32Type, int8_t>(column, slots, writer);
    case Layout::kInt16:
      return WritePlain<parquet::Int32Type, int16_t>(column, slots, writer);
    case Layout::kInt32:
      return WritePlain<parquet::Int32Type, int32_t>(column, slots, writer);
    case Layout::kInt64:
      return WritePlain<parquet::Int64Type, int64_t>(column, slots, writer);
    case Layout::kInt128:
      return WriteDecimals(column, slots, writer);
    case Layout::kFloat:
      return WritePlain<parquet::FloatType, float>(column, slots, writer);
    case Layout::kDouble:
      return WritePlain<parquet::DoubleType, double>(column, slots, writer);
    default:
      return WriteValues<parquet::ByteArrayType>(slots, writer, [&](uint32_t row, size_t) {
        // The library takes a null pointer for a value that it has not seen.
        const std::string_view bytes = column.GetBytes(row);
        return parquet::ByteArray(bytes.empty() ? std::string_view("") : bytes);
      });
  }
}

}  // namespace millrace::connectors::columnar
