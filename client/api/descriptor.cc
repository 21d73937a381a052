#include <fmt/format.h>
#include <fmt/ranges.h>

#include "client/api/connection.h"
#include "client/api/sql_text.h"
#include "connectors/formats/avro/schema.h"
#include "functions/user/arrow_bridge.h"

namespace millrace::inline v1 {
namespace {

Schema SchemaOf(std::span<const Field> fields) {
  Schema schema;
  for (const Field& field : fields) schema.Column(field.name, field.type.ToString());
  return schema;
}

}  // namespace

Schema Schema::Of(const detail::ArrowType& row) { return SchemaOf(functions::ImportType(row).children()); }

Schema Schema::FromAvro(std::string schema_text) {
  Schema schema = SchemaOf(detail::Translating([&] { return connectors::avro::Schema::Parse(schema_text).Columns(); }));
  schema.avro_ = std::move(schema_text);
  return schema;
}

Schema& Schema::Column(std::string_view name, std::string_view type) {
  parts_.push_back(fmt::format("{} {}", QuoteIdentifier(name), type));
  return *this;
}

Schema& Schema::ComputedColumn(std::string_view name, std::string_view expression) {
  return Column(name, fmt::format("AS {}", expression));
}

Schema& Schema::MetadataColumn(std::string_view name, std::string_view type, std::string_view key, bool is_virtual) {
  return Column(name, fmt::format("{} METADATA FROM {}{}", type, QuoteString(key), is_virtual ? " VIRTUAL" : ""));
}

Schema& Schema::Watermark(std::string_view column, std::string_view expression) {
  parts_.push_back(fmt::format("WATERMARK FOR {} AS {}", QuoteIdentifier(column), expression));
  return *this;
}

Schema& Schema::PrimaryKey(const std::vector<std::string>& columns) {
  parts_.push_back(fmt::format("PRIMARY KEY ({}) NOT ENFORCED", detail::QuoteNames(columns)));
  return *this;
}

TableDescriptor::TableDescriptor(std::string connector, Schema schema) : schema_(std::move(schema)) {
  Option("connector", std::move(connector));
}

TableDescriptor& TableDescriptor::Option(std::string key, std::string value) {
  if ((key == "format" || key == "value.format") && value == "avro" && !schema_.avro_.empty()) {
    options_.emplace(key == "format" ? "avro.schema" : "value.avro.schema", schema_.avro_);
  }
  options_[std::move(key)] = std::move(value);
  return *this;
}

TableDescriptor& TableDescriptor::PartitionedBy(std::vector<std::string> columns) {
  partition_keys_ = std::move(columns);
  return *this;
}

std::string TableDescriptor::sql() const {
  std::vector<std::string> options;
  for (const auto& [key, value] : options_) options.push_back(QuoteString(key) + " = " + QuoteString(value));
  const std::string partitions =
      partition_keys_.empty() ? "" : fmt::format(" PARTITIONED BY ({})", detail::QuoteNames(partition_keys_));
  return fmt::format("(\n  {}\n){} WITH (\n  {}\n)", fmt::join(schema_.parts_, ",\n  "), partitions,
                     fmt::join(options, ",\n  "));
}

}  // namespace millrace::inline v1
