#pragma once

#include <parquet/column_writer.h>

#include "connectors/formats/columnar/stored_column.h"
#include "core/time/time_zone.h"

namespace millrace::connectors::columnar {

// The places that a column takes in a row group, each with its levels (see Levels) and its row in the column.
struct Slots {
  std::vector<int16_t> definitions;
  std::vector<int16_t> repetitions;  // Empty outside a list.
  std::vector<uint32_t> rows;        // kNoRow where the value, or one that holds it, is NULL or empty.
};

// Writes a column of a simple type. `zone` is that in which a TIMESTAMP becomes an instant.
void WriteLeaf(const Column& column, const Type& type, const Slots& slots, const TimeZone& zone,
               parquet::ColumnWriter& writer);

}  // namespace millrace::connectors::columnar
