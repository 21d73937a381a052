#pragma once

#include "types.h"

namespace millrace::inline v1 {

// The columns of a table. Types and expressions are written in SQL.
class Schema {
 public:
  // A column for each field. Only a std::optional is nullable.
  template <typename T>
  static Schema Of() {
    return Of(detail::TypeOf<detail::RowOf<T>>());
  }
  static Schema Of(const detail::ArrowType& row);
  // A column for each field of an Avro record. With the format `avro`, messages have this very schema.
  static Schema FromAvro(std::string schema_text);

  Schema& Column(std::string_view name, std::string_view type);
  Schema& ComputedColumn(std::string_view name, std::string_view expression);
  // A virtual one is read, and not written.
  Schema& MetadataColumn(std::string_view name, std::string_view type, std::string_view key, bool is_virtual = false);
  Schema& Watermark(std::string_view column, std::string_view expression);
  Schema& PrimaryKey(const std::vector<std::string>& columns);

 private:
  friend class TableDescriptor;

  std::vector<std::string> parts_;
  std::string avro_;
};

// What CREATE TABLE says of a table, but for its name.
class TableDescriptor {
 public:
  TableDescriptor(std::string connector, Schema schema);

  // A later value replaces an earlier one.
  TableDescriptor& Option(std::string key, std::string value);
  TableDescriptor& Format(std::string name) { return Option("format", std::move(name)); }
  TableDescriptor& PartitionedBy(std::vector<std::string> columns);

  // What follows the name in CREATE TABLE.
  std::string sql() const;

 private:
  Schema schema_;
  std::vector<std::string> partition_keys_;
  std::map<std::string, std::string> options_;
};

}  // namespace millrace::inline v1
