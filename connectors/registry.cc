#include "connectors/registry.h"

#include <fmt/format.h>

// A connector's one line. The function is defined in the connector's folder.
#define MILLRACE_CONNECTORS(X) \
  X(BlackholeConnector)        \
  X(DatagenConnector)          \
  X(FilesystemConnector)       \
  X(KafkaConnector)            \
  X(PrintConnector)            \
  X(SocketConnector)           \
  X(JdbcConnector)             \
  X(ProgramConnector)          \
  X(UpsertKafkaConnector)

namespace millrace::connectors {

#define MILLRACE_DECLARE(function) Connector function();
MILLRACE_CONNECTORS(MILLRACE_DECLARE)

namespace {

#define MILLRACE_CALL(function) function(),
std::vector<Connector> AllConnectors() { return {MILLRACE_CONNECTORS(MILLRACE_CALL)}; }

// Connectors that exist for Flink. A version may follow the name, as in 'elasticsearch-7'.
constexpr std::string_view kAbsentConnectors[] = {
    "cassandra", "doris",      "dynamodb",     "elasticsearch", "faker",    "firehose",      "hbase",
    "hive",      "hudi",       "iceberg",      "kinesis",       "mongodb",  "mysql-cdc",     "opensearch",
    "paimon",    "oracle-cdc", "postgres-cdc", "pulsar",        "rabbitmq", "sqlserver-cdc", "starrocks",
};

}  // namespace

Connector FindConnector(const std::string& given) {
  const std::string name = Lowercase(given);
  std::vector<std::string> names;
  for (const Connector& connector : AllConnectors()) {
    if (connector.name == name) return connector;
    names.emplace_back(connector.name);
  }
  const std::string choices = fmt::format("use {}, or add its jar with ADD JAR", Alternatives(names));
  for (const std::string_view absent : kAbsentConnectors) {
    if (name == absent || name.starts_with(fmt::format("{}-", absent))) RefuseValue("connector", given, choices);
  }
  const std::string nearest = SuggestName(name, names);
  throw BadOption("connector", Error(Fault::kQuery, fmt::format("unknown connector '{}'", Sample(given)),
                                     nearest.empty() ? choices : nearest));
}

}  // namespace millrace::connectors
