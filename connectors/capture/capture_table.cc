#include "connectors/capture/capture_table.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include "connectors/capture/mysql/gtid_set.h"
#include "connectors/jdbc/database.h"
#include "connectors/jdbc/mysql/mysql.h"
#include "connectors/security/secrets.h"

namespace millrace::connectors::capture {
namespace {

// These tune parts of Flink's connectors that Millrace has no need of.
constexpr std::string_view kTuningOptions[] = {"scan.incremental.snapshot.enabled",
                                               "scan.snapshot.fetch.size",
                                               "scan.incremental.close-idle-reader.enabled",
                                               "scan.incremental.snapshot.backfill.skip",
                                               "scan.incremental.snapshot.unbounded-chunk-first.enabled",
                                               "scan.newly-added-table.enabled",
                                               "scan.binlog.newly-added-table.enabled",
                                               "scan.parse.online.schema.changes.enabled",
                                               "scan.lsn-commit.checkpoints-num-delay",
                                               "scan.include-partitioned-tables.enabled",
                                               "chunk-meta.group.size",
                                               "chunk-key.even-distribution.factor.lower-bound",
                                               "chunk-key.even-distribution.factor.upper-bound",
                                               "split-key.even-distribution.factor.lower-bound",
                                               "split-key.even-distribution.factor.upper-bound",
                                               "connection.pool.size",
                                               "heartbeat.interval",
                                               "heartbeat.interval.ms",
                                               "table-id.include-database",
                                               "use.legacy.json.format"};

// Debezium's options that would leave out or rewrite changes.
constexpr const char* kReshaping =
    R"((column|table|schema|database)\.(include|exclude|mask|truncate)\..*|snapshot\.select\..*|gtid\.source\..*|message\.key\.columns|transforms.*)";

Pattern RequiredPattern(Options& options, std::string_view key) {
  options.Required(key);
  return *Pattern::FromOption(options, key);
}

void CheckColumnType(const Field& column) {
  const Type& value = column.type.kind() == TypeKind::kArray ? column.type.child(0) : column.type;
  if (!value.IsNested() && !value.IsInterval() && !value.IsVariant() && !value.IsBitmap()) return;
  throw Error(
      Fault::kUnsupported,
      fmt::format("column {} of type {} cannot be captured", QuoteIdentifier(column.name), column.type.ToString()),
      "use simple values and arrays of them; a STRING can stand for a column of any type");
}

JdbcUrl ReadServer(Options& options, std::string scheme, int default_port) {
  for (const char* key : {"hostname", "username", "password"}) options.AllowSecrets(key);
  const std::string host = options.Required("hostname");
  // libpq would take a host that begins with / or @ for a socket of this machine, and one with a comma for two.
  if (!MentionsSecret(host) && !RE2::FullMatch(host, R"([\w.:-]+)"))
    RejectOption("hostname", "is not the name of a host");
  const std::string port = std::to_string(options.Int("port", 1, UINT16_MAX).value_or(default_port));
  return {.scheme = std::move(scheme),
          .servers = {{host, port}},
          .parameters = {{"user", options.Required("username")}, {"password", options.Text("password").value_or("")}}};
}

// `ours` names the options that have been read.
void PassOverDebezium(Options& options, std::initializer_list<std::string_view> ours) {
  for (const auto& [name, value] : options.WithPrefix("debezium.")) {
    const std::string key = "debezium." + name;
    if (std::ranges::count(ours, name) > 0 || name == "snapshot.mode") continue;
    if (RE2::FullMatch(name, kReshaping) || (name == "skipped.operations" && value != "none" && value != "t")) {
      options.Refuse(Role::kSource, key, "choose tables with 'table-name', and rows and columns with SQL");
    }
    if (name.starts_with("database.ssl")) options.Refuse(Role::kSource, key, "see the connector's options for TLS");
    options.Ignore(Role::kSource, key, "Millrace reads the log itself, without Debezium");
  }
}

void ReadCommonOptions(const TableDefinition& definition, Options& options, CaptureTable& table) {
  for (const Field& column : definition.columns) CheckColumnType(column);
  for (const uint32_t column : definition.primary_key) table.primary_key.push_back(definition.columns[column].name);
  table.url.CheckFiles();
  for (const std::string& name : jdbc::DialectOf(table.url).unused_parameters(table.url)) {
    options.Ignore(Role::kSource, "jdbc.properties." + name, "it is for the Java driver");
  }
  table.tables = RequiredPattern(options, "table-name");
  table.chunk_rows = options.Int("scan.incremental.snapshot.chunk.size", 1).value_or(100'000);
  table.chunk_column = options.Text("scan.incremental.snapshot.chunk.key-column");
  table.is_append_only = options.Bool("scan.read-changelog-as-append-only.enabled");
  table.reconnect_time =
      options.Duration("connect.timeout").value_or(30s) * options.Int("connect.max-retries", 0, 1'000'000).value_or(3);
  const std::string_view snapshot =
      options.Choice("debezium.snapshot.mode", {"initial", "when_needed", "always", "exported", "initial_only", "never",
                                                "no_data", "schema_only", "schema_only_recovery"});
  if (table.startup == Startup::kInitial) {
    const bool is_skipped = snapshot == "never" || snapshot == "no_data" || snapshot.starts_with("schema_only");
    table.startup = snapshot == "initial_only" ? Startup::kSnapshot : is_skipped ? Startup::kLatest : Startup::kInitial;
  }
  for (const std::string_view key : kTuningOptions) options.Text(key);
}

void ReadMysqlStart(Options& options, CaptureTable& table) {
  const std::map<std::string_view, Startup> modes{
      {"initial", Startup::kInitial},          {"snapshot", Startup::kSnapshot},
      {"latest-offset", Startup::kLatest},     {"earliest-offset", Startup::kEarliest},
      {"specific-offset", Startup::kSpecific}, {"timestamp", Startup::kTimestamp}};
  table.startup = modes.at(options.Choice("scan.startup.mode", {"initial", "snapshot", "latest-offset",
                                                                "earliest-offset", "specific-offset", "timestamp"}));
  const std::string specific = "scan.startup.specific-offset.";
  table.start_file = options.Text(specific + "file").value_or("");
  table.start_offset = options.Int(specific + "pos", 4, UINT32_MAX).value_or(4);
  if (const std::optional<std::string> text = options.Text(specific + "gtid-set")) {
    const std::optional<mysql::GtidSet> set = mysql::GtidSet::Parse(*text);
    if (!set) RejectOption(specific + "gtid-set", "is not a set of GTIDs", "write it as UUID:1-100,UUID:1-5");
    table.start_gtids = set->Encode();
  }
  for (const char* skip : {"skip-events", "skip-rows"}) {
    if (options.Int(specific + skip).value_or(0) != 0)
      options.Refuse(Role::kSource, specific + skip, "start at a transaction");
  }
  if (table.startup == Startup::kSpecific && table.start_file.empty() && !table.start_gtids) {
    RejectMissingOption(specific + "file", fmt::format("set it and '{0}pos', or '{0}gtid-set'", specific));
  }
  constexpr std::string_view kTime = "scan.startup.timestamp-millis";
  options.Text(kTime);
  if (table.startup == Startup::kTimestamp) table.start_millis = options.RequiredInt(kTime, 0);
}

}  // namespace

CaptureTable CaptureTable::ReadForPostgres(const TableDefinition& definition, Options& options) {
  CaptureTable table{.url = ReadServer(options, "postgresql", 5432)};
  table.url.database = options.Required("database-name");
  options.AllowSecrets("debezium.database.sslpassword");
  for (const std::string name : {"sslmode", "sslrootcert", "sslcert", "sslkey", "sslpassword"}) {
    if (const auto value = options.Text("debezium.database." + name)) table.url.parameters[name] = *value;
  }
  table.schemas = RequiredPattern(options, "schema-name");
  const std::string_view mode =
      options.Choice("scan.startup.mode", {"initial", "snapshot", "latest-offset", "committed-offset"});
  table.startup = mode == "initial"         ? Startup::kInitial
                  : mode == "snapshot"      ? Startup::kSnapshot
                  : mode == "latest-offset" ? Startup::kLatest
                                            : Startup::kEarliest;
  table.slot = options.Text("slot.name").value_or(options.Text("debezium.slot.name").value_or("flink"));
  if (!RE2::FullMatch(table.slot, "[a-z0-9_]{1,63}")) {
    RejectOption("slot.name", "must be up to 63 small letters, digits and underscores");
  }
  table.publication = options.Text("debezium.publication.name").value_or("dbz_publication");
  const std::string_view publishing =
      options.Choice("debezium.publication.autocreate.mode", {"filtered", "all_tables", "disabled"});
  table.changes_publication = publishing != "disabled";
  table.publishes_all_tables = publishing == "all_tables";
  options.Ignore(Role::kSource, "server-time-zone", "times are converted in table.local-time-zone");
  if (options.Text("decoding.plugin.name").value_or("pgoutput") != "pgoutput") {
    options.Ignore(Role::kSource, "decoding.plugin.name", "changes are read with pgoutput, which every server has");
  }
  if (options.Choice("changelog-mode", {"all", "upsert"}) == "upsert" && definition.primary_key.empty()) {
    RejectOption("changelog-mode", "needs a PRIMARY KEY to be 'upsert'");
  }
  ReadCommonOptions(definition, options, table);
  PassOverDebezium(options, {"slot.name", "publication.name", "publication.autocreate.mode", "database.sslmode",
                             "database.sslrootcert", "database.sslcert", "database.sslkey", "database.sslpassword"});
  return table;
}

CaptureTable CaptureTable::ReadForMysql(const TableDefinition& definition, Options& options) {
  CaptureTable table{.url = ReadServer(options, "mysql", 3306)};
  table.url.parameters.merge(options.WithPrefix("jdbc.properties."));
  if (const auto mode = options.Text("debezium.database.ssl.mode")) table.url.parameters["sslMode"] = *mode;
  table.schemas = RequiredPattern(options, "database-name");
  // One log reader needs only the first of a range.
  if (!RE2::FullMatch(options.Text("server-id").value_or("5400"), R"(\s*(\d+)\s*(?:-\s*\d+\s*)?)", &table.server_id) ||
      table.server_id == 0) {
    RejectOption("server-id", "must be a positive number, or a range such as 5400-5408");
  }
  if (const auto zone = options.Text("server-time-zone")) {
    try {
      table.server_zone = jdbc::mysql::ServerZoneNamed(*zone);
    } catch (const Error& error) {
      throw BadOption("server-time-zone", error);
    }
  }
  table.ignores_cascades = options.Bool("scan.ignore-cascades");
  ReadMysqlStart(options, table);
  ReadCommonOptions(definition, options, table);
  PassOverDebezium(options, {"database.ssl.mode"});
  return table;
}

// The working tables of gh-ost and pt-online-schema-change would have each row a second time.
bool CaptureTable::Matches(std::string_view schema, std::string_view table) const {
  static const RE2 kWorkingTable("_.+_(gho|ghc|del|new|old)");
  if (!schemas->Matches(schema) || !tables->Matches(table)) return false;
  return url.scheme != "mysql" || tables->text() == table || !RE2::FullMatch(table, kWorkingTable);
}

std::string CaptureTable::Origin() const {
  const std::string of_slot = slot.empty() || !FollowsLog() ? "" : " from the slot " + slot;
  return fmt::format("{} {}{}{}.{}{}", FollowsLog() ? "the changes of" : "a snapshot of", url.database,
                     url.database.empty() ? "" : ".", schemas->text(), tables->text(), of_slot);
}

}  // namespace millrace::connectors::capture
