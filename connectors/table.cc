#include "connectors/table.h"

#include <fmt/format.h>

#include <algorithm>

#include "connectors/description.h"
#include "connectors/options/legacy_options.h"
#include "connectors/options/named_paths.h"
#include "connectors/security/secrets.h"
#include "core/error.h"
#include "core/error_codes.h"

namespace millrace {
namespace connectors {
namespace {

template <typename Table>
Description DescribeWith(const TableDefinition& definition, Options& options) {
  Table table = Table::Read(definition, options);
  Description description;
  if constexpr (requires { table.Describe(description.source); }) {
    if (options.role() == Role::kSource) table.Describe(description.source);
  }
  if constexpr (requires { table.Describe(description.sink); }) {
    if (options.role() == Role::kSink) table.Describe(description.sink);
  }
  description.connector = std::move(table);
  return description;
}

struct ConnectorEntry {
  std::string_view name;
  bool reads;
  bool writes;
  Description (*describe)(const TableDefinition&, Options&);
};

constexpr ConnectorEntry kConnectors[] = {
    {"blackhole", false, true, DescribeWith<BlackholeTable>},
    {"datagen", true, false, DescribeWith<DatagenTable>},
    {"filesystem", true, true, DescribeWith<FileTable>},
    {"kafka", true, true, DescribeWith<KafkaTable>},
    {"print", false, true, DescribeWith<PrintTable>},
    {"socket", true, false, DescribeWith<SocketTable>},
    {"jdbc", true, true, DescribeWith<JdbcTable>},
    {"program", true, false, DescribeWith<ProgramTable>},
    {"upsert-kafka", true, true, DescribeWith<KafkaTable>},
};

// Connectors that exist for Flink. A version may follow the name, as in 'elasticsearch-7'.
constexpr std::string_view kAbsentConnectors[] = {
    "cassandra", "doris",      "dynamodb",     "elasticsearch", "faker",    "firehose",      "hbase",
    "hive",      "hudi",       "iceberg",      "kinesis",       "mongodb",  "mysql-cdc",     "opensearch",
    "paimon",    "oracle-cdc", "postgres-cdc", "pulsar",        "rabbitmq", "sqlserver-cdc", "starrocks",
};

const ConnectorEntry& FindConnector(const std::string& written) {
  const std::string name = Lowercase(written);
  std::vector<std::string> names;
  for (const ConnectorEntry& entry : kConnectors) {
    if (entry.name == name) return entry;
    names.emplace_back(entry.name);
  }
  const std::string choices = "use " + Alternatives(names);
  for (const std::string_view absent : kAbsentConnectors) {
    if (name == absent || name.starts_with(fmt::format("{}-", absent))) RefuseValue("connector", written, choices);
  }
  const std::string nearest = SuggestName(name, names);
  throw BadOption("connector", Error(Fault::kQuery, fmt::format("unknown connector '{}'", Sample(written)),
                                     nearest.empty() ? choices : nearest));
}

void ReadWatermarkOptions(Options& options, SourceTraits& traits) {
  constexpr std::string_view kStrategy = "scan.watermark.emit.strategy";
  if (options.Text(kStrategy)) {
    traits.watermark_on_event = options.Choice(kStrategy, {"on-periodic", "on-event"}) == "on-event";
  }
  traits.idle_timeout_millis = options.Millis("scan.watermark.idle-timeout");
  for (const std::string_view name : {"group", "max-drift", "update-interval"}) {
    options.Ignore(Role::kSource, fmt::format("scan.watermark.alignment.{}", name),
                   "sources do not wait for each other");
  }
}

}  // namespace

Description DescribeTable(const TableDefinition& table, Role role, const TaskLease* lease) try {
  OptionMap values = WithModernNames(table.options);
  CheckSecretNames(values);
  if (lease != nullptr) values = WithSecrets(std::move(values));
  CheckNamedPaths(values, role);
  Options options(values, role, lease != nullptr ? *lease : TaskLease());
  const std::string connector = options.Required("connector");
  const ConnectorEntry& entry = FindConnector(connector);
  if (role == Role::kSource ? !entry.reads : !entry.writes) {
    if (entry.reads) throw Error(Fault::kQuery, fmt::format("the {} connector can only be read", entry.name));
    throw Error(Fault::kQuery, fmt::format("the {} connector can only be written to", entry.name))
        .About(ErrorCode::kTableIsWriteOnly);
  }
  Description description = entry.describe(table, options);
  ReadWatermarkOptions(options, description.source);
  // A connector that has set its own parallelism can work at no other.
  std::optional<uint32_t>& parallelism =
      role == Role::kSource ? description.source.parallelism : description.sink.parallelism;
  const std::optional<uint32_t> asked = options.Parallelism();
  if (asked && parallelism && asked != parallelism) {
    options.Warn(fmt::format("table {} needs a parallelism of {}, not {}", table.name, *parallelism, *asked));
  }
  if (!parallelism) parallelism = asked;
  description.source.warnings = description.sink.warnings = options.Finish();
  return description;
} catch (const Error& error) {
  ErrorDetails details = error.Within(fmt::format("table {}", table.name)).details();
  details.table = table.name;
  throw Error(std::move(details));
}

}  // namespace connectors

SourceTraits DescribeSource(const TableDefinition& table) {
  return connectors::DescribeTable(table, connectors::Role::kSource).source;
}

SinkTraits DescribeSink(const TableDefinition& table) {
  return connectors::DescribeTable(table, connectors::Role::kSink).sink;
}

}  // namespace millrace
