#pragma once

#include "connectors/formats/columnar/columnar.h"
#include "connectors/iceberg/spec/manifests.h"

namespace millrace::connectors::iceberg {

// Columns to read, each with the table's field that it stands for.
struct FieldSelection {
  // Each field in its own SQL type.
  static FieldSelection Of(std::span<const SchemaField> fields);
  // Finds the columns by name.
  static FieldSelection Of(std::span<const Field> columns, const Schema& schema);

  std::vector<Field> columns;
  std::vector<SchemaField> fields;
  std::vector<ExprPtr> filters;  // Over the columns. They only skip row groups.
  TimeZone zone;
};

// The rows of a part of a Parquet file. Its columns are found by their ids, whatever their names were then. Every Error
// names the file.
class FileRowReader {
 public:
  struct Rows {
    ChangeBatch batch;
    std::vector<int64_t> positions;  // In the file.
  };

  // `deleted` has a bit for each row of the file, as far as it goes.
  FileRowReader(const ReadContext& context, const TableMetadata& table, const ContentFile& file,
                const FieldSelection& selection, std::vector<bool> deleted = {},
                std::pair<uint64_t, uint64_t> byte_range = {0, UINT64_MAX}, FilePosition from = {});

  // Nothing at the end. It may give no rows before that.
  std::optional<Rows> Read();
  FilePosition position() const { return decoder_->position(); }

 private:
  const std::string path_;
  const std::vector<bool> deleted_;
  std::map<size_t, ColumnPtr> constants_;  // For the columns that the file lacks, and that are not NULL.
  std::unique_ptr<FileDecoder> decoder_;
  bool is_finished_ = false;
};

// The options of Iceberg's Parquet files.
Format ParquetFormat(std::vector<Field> columns);

}  // namespace millrace::connectors::iceberg
