#pragma once

#include <parquet/schema.h>

#include "connectors/formats/format.h"
#include "core/time/time_zone.h"

namespace millrace::connectors::columnar {

// The types are those that Flink writes, with everything optional but the key of a map. If the options number the
// fields, they are those of Iceberg's specification. `zone` is that in which a TIMESTAMP becomes an instant.
std::shared_ptr<parquet::schema::GroupNode> SchemaToWrite(std::span<const Field> columns,
                                                          const ColumnarOptions& options, const TimeZone& zone);

}  // namespace millrace::connectors::columnar
