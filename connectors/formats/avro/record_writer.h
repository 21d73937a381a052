#pragma once

#include <memory>

#include "connectors/formats/avro/resolution.h"
#include "core/data/change_batch.h"

namespace millrace::connectors::avro {

// Writes rows in the binary encoding.
class RecordWriter {
 public:
  RecordWriter(std::shared_ptr<const Schema> schema, std::span<const Field> columns)
      : schema_(std::move(schema)), record_(ResolveForWriting(*schema_, columns)) {}

  const Schema& schema() const { return *schema_; }

  // The batch in the form that Write takes.
  static Column AsRows(const ChangeBatch& batch) { return {Type::Row({}), batch.columns, batch.rows}; }
  // Throws kData for a value that the schema cannot hold.
  void Write(const Column& rows, size_t row, Buffer& out) const;

 private:
  std::shared_ptr<const Schema> schema_;
  Step record_;
};

}  // namespace millrace::connectors::avro
