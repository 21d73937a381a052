#pragma once

#include "connectors/formats/columnar/range_filter.h"
#include "connectors/iceberg/read/file_rows.h"

namespace millrace::connectors::iceberg {

// Rules out manifests and data files by a scan's filters, from their partitions and the bounds of their columns.
class Pruning {
 public:
  // The selection must outlive it.
  explicit Pruning(const FieldSelection& selection);

  bool Keeps(const Manifest& manifest, const PartitionSpec& spec);
  bool Keeps(const ContentFile& file, const PartitionSpec& spec);

 private:
  // Null if the column is declared with a type whose values are not those of its field.
  const SchemaField* FieldOf(const Field& column) const;
  // Whether `column = constant` allows a partition's value, for each such filter.
  bool AllowsValue(const PartitionField& field, std::optional<std::string_view> value) const;

  const FieldSelection& selection_;
  columnar::RangeFilter ranges_;
  std::multimap<int32_t, ColumnPtr> constants_;  // By field.
};

}  // namespace millrace::connectors::iceberg
