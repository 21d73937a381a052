#include "connectors/table_proto.h"

#include "proto/convert.h"

namespace millrace {
namespace {

pb::Table TableToProto(const TableDefinition& table) {
  pb::Table message;
  message.set_name(table.name);
  *message.mutable_columns() = ToProto(table.columns);
  message.mutable_primary_key()->Add(table.primary_key.begin(), table.primary_key.end());
  message.mutable_partition_key()->Add(table.partition_key.begin(), table.partition_key.end());
  for (const auto& [key, value] : table.options) (*message.mutable_options())[key] = value;
  for (const auto& [key, value] : table.from_jars) (*message.mutable_from_jars())[key] = value;
  return message;
}

TableDefinition TableFromProto(const pb::Table& message) {
  TableDefinition table{.name = message.name(),
                        .columns = FromProto(message.columns()),
                        .primary_key = FromProto(message.primary_key()),
                        .partition_key = FromProto(message.partition_key())};
  for (const auto& option : message.options()) table.options.emplace(option.first, option.second);
  table.from_jars.insert(message.from_jars().begin(), message.from_jars().end());
  return table;
}

}  // namespace

pb::SourceSpec ToProto(const TableScan& scan) {
  pb::SourceSpec spec;
  *spec.mutable_table() = TableToProto(scan.table);
  *spec.mutable_columns() = ToProto(scan.columns);
  *spec.mutable_metadata() = ToProto(scan.metadata);
  for (const ExprPtr& filter : scan.filters) *spec.add_filters() = ToProto(*filter);
  if (scan.limit) spec.set_limit(*scan.limit);
  return spec;
}

TableScan FromProto(const pb::SourceSpec& spec) {
  return {.table = TableFromProto(spec.table()),
          .columns = FromProto(spec.columns()),
          .metadata = FromProto(spec.metadata()),
          .filters = FromProto(spec.filters()),
          .limit = spec.has_limit() ? std::optional(spec.limit()) : std::nullopt};
}

pb::SinkSpec ToProto(const TableWrite& write) {
  pb::SinkSpec spec;
  *spec.mutable_table() = TableToProto(write.table);
  *spec.mutable_metadata() = ToProto(write.metadata);
  spec.set_overwrite(write.overwrite);
  spec.mutable_target_columns()->Add(write.target_columns.begin(), write.target_columns.end());
  return spec;
}

TableWrite FromProto(const pb::SinkSpec& spec) {
  return {.table = TableFromProto(spec.table()),
          .metadata = FromProto(spec.metadata()),
          .overwrite = spec.overwrite(),
          .target_columns = {spec.target_columns().begin(), spec.target_columns().end()}};
}

}  // namespace millrace
