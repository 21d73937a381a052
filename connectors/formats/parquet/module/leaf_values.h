#pragma once

#include <parquet/schema.h>

#include "connectors/formats/columnar/stored_column.h"
#include "core/time/time_zone.h"

namespace millrace::connectors::columnar {

// What a file says of its timestamps beyond their type.
struct TimestampRules {
  TimeZone zone;  // In which local times were turned into instants.
  // Flink does that to every timestamp, whatever it says of it, and to a TIMESTAMP_LTZ too.
  bool is_from_flink = false;
  // Whether they went through java.sql.Timestamp, whose calendar is the Julian one before 15 October 1582.
  bool is_from_java_sql = false;
};

// Turns the stored values of a leaf into those of a table's column.
class LeafValues {
 public:
  LeafValues(const ColumnMatch& column, const parquet::ColumnDescriptor& leaf, const TimestampRules& rules);

  void Append(std::span<const bool> values, Column& out) const;
  void Append(std::span<const int32_t> values, Column& out) const;
  void Append(std::span<const int64_t> values, Column& out) const;
  void Append(std::span<const parquet::Int96> values, Column& out) const;
  void Append(std::span<const float> values, Column& out) const;
  void Append(std::span<const double> values, Column& out) const;
  void Append(std::span<const parquet::ByteArray> values, Column& out) const;
  void Append(std::span<const parquet::FixedLenByteArray> values, Column& out) const;

  // The least and the greatest value in the plain encoding, as two rows. Nothing if they are of no use.
  std::optional<Column> Bounds(std::string_view least, std::string_view greatest) const;

 private:
  void AppendInteger(Int128 value, Column& out) const;
  void AppendBytes(std::string_view bytes, Column& out) const;
  void AppendTime(Timestamp value, Column& out) const;

  const ColumnMatch& column_;
  const parquet::ColumnDescriptor& leaf_;
  const TypeKind stored_kind_;
  bool is_unsigned_ = false;
  int64_t units_per_second_ = 0;  // For a TIME or a TIMESTAMP.
  TimestampRules rules_;
};

}  // namespace millrace::connectors::columnar
