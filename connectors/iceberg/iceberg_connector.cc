#include "connectors/iceberg/iceberg_connector.h"

#include "connectors/registry.h"

namespace millrace::connectors {
namespace iceberg {
namespace {

// These tune parts of Flink's connector that Millrace has no need of. A table with a key always takes upserts.
constexpr std::string_view kNeedlessOptions[] = {"upsert-enabled",
                                                 "overwrite-enabled",
                                                 "write-format",
                                                 "compression-level",
                                                 "compression-strategy",
                                                 "split-lookback",
                                                 "split-file-open-cost",
                                                 "max-planning-snapshot-count",
                                                 "max-allowed-planning-failures",
                                                 "include-column-stats",
                                                 "case-sensitive",
                                                 "property-version",
                                                 "default-database"};

// Within a catalog the name is given. Otherwise it is that of the declaration, which may have a database before it.
TableName ReadName(const TableDefinition& definition, Options& options) {
  const std::vector<std::string> parts = SplitList(definition.name, '.');
  return {options.Text("catalog-database").value_or(parts.size() > 1 ? parts[parts.size() - 2] : "default_database"),
          options.Text("catalog-table").value_or(parts.empty() ? definition.name : parts.back())};
}

ExternalTable AsExternal(const TableDefinition& declared, OptionMap properties) {
  ExternalTable table{.properties = std::move(properties)};
  for (const Field& column : declared.columns) table.columns.push_back({column});
  for (const uint32_t column : declared.primary_key) table.primary_key.push_back(declared.columns[column].name);
  for (const uint32_t column : declared.partition_key) table.partition_keys.push_back(declared.columns[column].name);
  return table;
}

}  // namespace

IcebergTable IcebergTable::Read(const TableDefinition& definition, Options& options) {
  IcebergTable table{.catalog = CatalogOptions::Read(options.Required("catalog-name"), options),
                     .name = ReadName(definition, options),
                     .read = ReadOptions::Read(options),
                     .write = WriteOptions::Read(options),
                     .write_parallelism = options.Int("write-parallelism", 1, INT16_MAX),
                     .may_create = options.Bool("create-table", true)};
  for (const std::string_view key : kNeedlessOptions) options.Text(key);
  if (table.read.ref != "main")
    options.Refuse(Role::kSink, options.Text("tag") ? "tag" : "branch", "a sink writes to the main branch");
  if (options.Bool("overwrite-enabled")) options.Refuse(Role::kSink, "overwrite-enabled", "use INSERT OVERWRITE");
  options.Refuse(Role::kSource, "watermark-column", "declare a WATERMARK, on a table that is LIKE this one");
  options.Refuse(Role::kSource, "limit", "use LIMIT");
  // Any other option is a property of the table, and those may have any name.
  table.properties = options.TakeOthers({"connector", "scan.", "sink.parallelism"});
  if (const auto compacts = options.Text("auto-compaction")) table.properties["auto-compaction"] = *compacts;
  for (const char* key : {"write.distribution-mode", "read.split.target-size"}) {
    if (const auto value = options.Text(key)) table.properties[key] = *value;
  }
  return table;
}

std::string AtSubmission(const IcebergTable& definition, const TableDefinition& declared,
                         const ConnectorContext& context, const std::function<std::string(Table&)>& prepare) try {
  const SteadyTime deadline = SteadyTime::Now() + 5s;
  const TaskLease lease([deadline] { return SteadyTime::Now() < deadline; });
  if (const auto catalog = OpenCatalog(definition.catalog, lease);
      definition.may_create && !catalog->Load(definition.name)) {
    const NewTable table = DefineTable(AsExternal(declared, definition.properties));
    if (!catalog->FindDatabase(definition.name.database)) catalog->PutDatabase(definition.name.database, {});
    catalog->Create(definition.name, table);
  }
  Table table(definition.catalog, definition.name, lease, context.max_record_bytes);
  return prepare(table);
} catch (const Error& error) {
  if (error.fault() != Fault::kTransient) throw;
  throw Error(Fault::kEnvironment, error.what(), error.details().hint);
}

IcebergSource::IcebergSource(const TableDefinition& table, Options& options)
    : definition_(IcebergTable::Read(table, options)) {
  traits_ = {.bounded = !definition_.read.is_streaming,
             .how_to_bound = "remove 'streaming' to read one snapshot",
             .watermark_on_event = true,
             .takes_limit = !definition_.read.is_streaming};
  for (const Field& column : table.columns) traits_.filter_columns.push_back(column.name);
}

IcebergSink::IcebergSink(const TableDefinition& table, Options& options)
    : definition_(IcebergTable::Read(table, options)) {
  const bool has_key = !table.primary_key.empty();
  const auto upserts = definition_.properties.find("write.upsert.enabled");
  if (!has_key &&
      options.Bool("upsert-enabled", upserts != definition_.properties.end() && upserts->second == "true")) {
    throw Error(Fault::kQuery, "an Iceberg table needs a PRIMARY KEY to take upserts");
  }
  traits_ = {
      .accepts = has_key ? ChangelogMode::kUpsert : ChangelogMode::kAppend,
      .parallelism = definition_.write_parallelism,
      .publishes_at_checkpoints = true,
      .can_overwrite = true,
      .shuffle_by = has_key || !definition_.write.shuffles_by_partition ? table.primary_key : table.partition_key,
      .keeps_index = has_key};
  int32_t last_id = 0;
  for (const Field& column : table.columns) SchemaField::FromSql(column, last_id);
}

}  // namespace iceberg

Connector IcebergConnector() {
  return {.name = "iceberg",
          .source = MakeSource<iceberg::IcebergSource>,
          .sink = MakeSink<iceberg::IcebergSink>,
          .has_committer = true};
}

}  // namespace millrace::connectors
