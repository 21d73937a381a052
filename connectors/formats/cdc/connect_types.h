#pragma once

#include <cstdint>
#include <string_view>

#include "core/data/column.h"

// The logical types of Kafka Connect and of Debezium, which their schemas name in JSON and in Avro alike.
namespace millrace::connectors::cdc {

struct ConnectType {
  enum class Form : uint8_t {
    kDays,             // Since 1970.
    kTimeOfDay,        // Ticks since midnight.
    kEpochTime,        // Ticks since 1970.
    kZonedTime,        // ISO 8601 text in UTC.
    kZonedTimestamp,   // ISO 8601 text with an offset.
    kDecimal,          // The unscaled bytes. The scale is a parameter of the schema.
    kVariableDecimal,  // A struct of the `scale` and the unscaled `value`.
  };

  // Null for any other name.
  static const ConnectType* Named(std::string_view name);

  // The type of a column that holds its values. `precision` and `scale` are a kDecimal's, and negative if not known.
  Type ColumnType(int precision = -1, int scale = -1) const;

  std::string_view name;
  Form form;
  int64_t ticks_per_second = 1000;
};

// Appends a number in big-endian two's complement to a DECIMAL column. As in Flink, one with too many digits is NULL.
void AppendUnscaled(std::string_view bytes, int scale, Column& out);
// As AppendParsed, but a time of day may end with Z.
bool AppendZoned(std::string_view text, Column& out);

}  // namespace millrace::connectors::cdc
