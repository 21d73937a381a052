#include "connectors/registry.h"

#include <fmt/format.h>

// A connector's one line. The function is defined in the connector's folder.
#define MILLRACE_CONNECTORS(X) \
  X(BlackholeConnector)        \
  X(DatagenConnector)          \
  X(Elasticsearch7Connector)   \
  X(Elasticsearch8Connector)   \
  X(FilesystemConnector)       \
  X(IcebergConnector)          \
  X(KafkaConnector)            \
  X(MysqlCdcConnector)         \
  X(OpensearchConnector)       \
  X(Opensearch2Connector)      \
  X(PostgresCdcConnector)      \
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

// A connector that exists for Flink. A version may follow the name, as in 'hbase-2.2'.
struct AbsentConnector {
  std::string_view name;
  std::string_view jar;
  std::string_view other_way;
};

constexpr std::string_view kByMysqlProtocol = "use 'jdbc' with a jdbc:mysql URL";
constexpr std::string_view kByDebezium = "read Debezium's topic with 'kafka' and 'debezium-json'";
constexpr std::string_view kByIceberg = "keep the table in Iceberg, with 'iceberg'";

constexpr AbsentConnector kAbsentConnectors[] = {
    {"cassandra", "flink-connector-cassandra"},
    {"clickhouse", "flink-connector-clickhouse"},
    {"db2-cdc", "flink-sql-connector-db2-cdc", kByDebezium},
    {"delta", "delta-flink", kByIceberg},
    {"doris", "flink-doris-connector", kByMysqlProtocol},
    {"dynamodb", "flink-sql-connector-dynamodb"},
    {"elasticsearch", "flink-sql-connector-elasticsearch6", "use 'elasticsearch-7' or 'elasticsearch-8'"},
    {"faker", "flink-faker", "use 'datagen'"},
    {"firehose", "flink-sql-connector-aws-kinesis-firehose"},
    {"hbase", "flink-sql-connector-hbase-2.2"},
    {"hive", "flink-sql-connector-hive", "read the table's folder with 'filesystem'"},
    {"hudi", "hudi-flink-bundle", kByIceberg},
    {"kinesis", "flink-sql-connector-kinesis"},
    {"mongodb-cdc", "flink-sql-connector-mongodb-cdc", kByDebezium},
    {"mongodb", "flink-sql-connector-mongodb"},
    {"oracle-cdc", "flink-sql-connector-oracle-cdc", kByDebezium},
    {"paimon", "paimon-flink", kByIceberg},
    {"pulsar", "flink-sql-connector-pulsar"},
    {"rabbitmq", "flink-sql-connector-rabbitmq"},
    {"sqlserver-cdc", "flink-sql-connector-sqlserver-cdc", kByDebezium},
    {"starrocks", "flink-connector-starrocks", kByMysqlProtocol},
};

}  // namespace

static std::vector<Connector>& HiddenConnectors() {
  static std::vector<Connector> connectors;
  return connectors;
}

void AddHiddenConnector(Connector connector) { HiddenConnectors().push_back(connector); }

Connector FindConnector(const std::string& given) {
  const std::string name = Lowercase(given);
  for (const Connector& connector : HiddenConnectors()) {
    if (connector.name == name) return connector;
  }
  std::vector<std::string> names;
  for (const Connector& connector : AllConnectors()) {
    if (connector.name == name) return connector;
    names.emplace_back(connector.name);
  }
  const std::string choices = fmt::format("use {}, or add its jar with ADD JAR", Alternatives(names));
  for (const AbsentConnector& absent : kAbsentConnectors) {
    if (name != absent.name && !name.starts_with(fmt::format("{}-", absent.name))) continue;
    const std::string by_jar = fmt::format("add the jar {} with ADD JAR", absent.jar);
    RefuseValue("connector", given,
                absent.other_way.empty() ? by_jar : fmt::format("{}, or {}", absent.other_way, by_jar));
  }
  const std::string nearest = SuggestName(name, names);
  throw BadOption("connector", Error(Fault::kQuery, fmt::format("unknown connector '{}'", Sample(given)),
                                     nearest.empty() ? choices : nearest));
}

}  // namespace millrace::connectors
