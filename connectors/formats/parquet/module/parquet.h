#pragma once

#include "connectors/formats/columnar/library.h"

// Parquet, on the column readers and writers of libparquet. Its Arrow layer is left out, since that cannot read every
// INT96 timestamp exactly, and would copy each value once more.
namespace millrace::connectors::columnar {

// Hive's key for the zone in which a file's local times became instants.
inline constexpr const char* kWriterZoneKey = "writer.time.zone";
// An INT96 timestamp is a Julian day and the nanoseconds within it.
inline constexpr int64_t kJulianDayOf1970 = 2'440'588;

// As in Flink, a TIMESTAMP is stored as the instant that it is in this zone.
inline TimeZone ZoneOfTimestamps(const ColumnarOptions& options) {
  return options.timestamps_are_utc ? TimeZone() : TimeZone::Named("default");
}

std::unique_ptr<Reader> OpenParquetReader(const FileToRead& file, const ColumnarOptions& options);
std::unique_ptr<Writer> MakeParquetWriter(std::vector<Field> columns, const ColumnarOptions& options);

}  // namespace millrace::connectors::columnar
