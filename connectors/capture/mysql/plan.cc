#include "connectors/capture/mysql/plan.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include "connectors/capture/key_ranges.h"
#include "connectors/capture/mysql/binlog.h"
#include "connectors/capture/mysql/binlog_stream.h"
#include "connectors/capture/mysql/gtid_set.h"
#include "connectors/capture/mysql/table_definitions.h"
#include "connectors/support/reader_support.h"
#include "core/text/number_text.h"

namespace millrace::connectors::capture::mysql {
namespace {

using jdbc::TextRows;
using jdbc::mysql::Connection;
using jdbc::mysql::StoredTable;

constexpr Millis kTimeToBecomeVisible = 250ms;

std::string GtidsIn(Connection& connection, std::string_view variable) {
  const std::optional<GtidSet> set =
      GtidSet::Parse(connection.Query(fmt::format("SELECT @@global.{}", variable)).Text(0, 0));
  if (!set) throw Error(Fault::kUnsupported, fmt::format("MySQL at {} has GTIDs with tags", connection.address()));
  return set->Encode();
}

class Planner {
 public:
  Planner(Connection& connection, const Selection& selection)
      : connection_(connection), selection_(selection), options_(selection.options) {
    const TextRows variables = connection.Query(
        "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('log_bin', 'binlog_format', 'binlog_row_image', "
        "'binlog_row_value_options', 'gtid_mode', 'lower_case_table_names', 'server_uuid')");
    for (size_t row = 0; row < variables.rows(); ++row)
      variables_[std::string(variables.Text(row, 0))] = variables.Text(row, 1);
    const std::string user(connection.Query("SELECT CURRENT_USER()").Text(0, 0));
    const size_t at = user.rfind('@');
    user_ = connection.Literal(user.substr(0, at)) + "@" + connection.Literal(user.substr(at + 1));
  }

  // A definition that is newer than the start does no harm, unless rows of the older one follow, which stops the job.
  pb::CapturePlan Make() {
    if (options_.FollowsLog()) {
      CheckServer();
      FixStart();
    }
    const TextRows tables = connection_.Query(
        "SELECT table_schema, table_name, engine FROM information_schema.tables WHERE table_type = 'BASE TABLE' AND "
        "table_schema NOT IN ('mysql', 'performance_schema', 'sys') ORDER BY 1, 2");
    std::vector<std::string> names;
    for (size_t row = 0; row < tables.rows(); ++row) {
      names.emplace_back(tables.Text(row, 1));
      if (options_.Matches(tables.Text(row, 0), names.back()))
        AddTable(std::string(tables.Text(row, 0)), names.back(), tables.Text(row, 2));
    }
    if (!plan_.tables().empty()) return plan_;
    const std::string nearest = SuggestName(options_.tables->text(), names);
    Reject(fmt::format("the user sees no table that matches {}.{}", Sample(options_.schemas->text()),
                       Sample(options_.tables->text())),
           nearest.empty() ? fmt::format("if there is one, run GRANT SELECT ON {}.* TO {}",
                                         QuoteIdentifier(options_.schemas->text()), user_)
                           : nearest);
  }

 private:
  [[noreturn]] void Reject(std::string_view problem, std::string remedy) const {
    throw Error(Fault::kEnvironment, fmt::format("MySQL at {}: {}", connection_.address(), problem), std::move(remedy));
  }

  void CheckServer() {
    if (connection_.IsMariaDb()) {
      throw Error(Fault::kUnsupported, "mysql-cdc does not read the binlog of MariaDB",
                  "read Debezium's topic with 'kafka' and 'debezium-json'");
    }
    if (variables_["log_bin"] != "ON")
      Reject("the binlog is off", "put log_bin into the server's configuration, and restart it");
    const std::pair<std::string, std::string> needed[] = {
        {"binlog_format", "ROW"}, {"binlog_row_image", "FULL"}, {"binlog_row_value_options", ""}};
    for (const auto& [name, value] : needed) {
      if (variables_[name] == value) continue;
      Reject(fmt::format("{} is {}, and must be '{}'", name, variables_[name], value),
             fmt::format("run SET PERSIST {} = '{}', and let the sessions that write connect again", name, value));
    }
  }

  void FixStart() try {
    const bool has_gtids = variables_["gtid_mode"] == "ON";
    pb::LogPlace& start = *plan_.mutable_start();
    if (options_.startup == Startup::kSpecific) {
      start.set_file(options_.start_file);
      start.set_offset(options_.start_offset);
      if (options_.start_gtids) start.set_gtids(*options_.start_gtids);
    } else if (options_.startup == Startup::kEarliest || options_.startup == Startup::kTimestamp) {
      start.set_file(connection_.Query("SHOW BINARY LOGS").Text(0, 0));
      start.set_offset(4);
      if (has_gtids) start.set_gtids(GtidsIn(connection_, "gtid_purged"));
      start.set_from_millis(options_.start_millis);
    } else {
      const SteadyTime deadline = SteadyTime::Now() + 5s;
      start =
          VisiblePlace(connection_, has_gtids, TaskLease([deadline] { return SteadyTime::Now() < deadline; })).Find();
    }
    start.set_folds_names(variables_["lower_case_table_names"] == "1");
    if (!start.has_gtids()) plan_.set_server(variables_["server_uuid"]);
    BinlogStream(options_, start, plan_.server(), {}).Next();
  } catch (const Error& error) {
    constexpr std::string_view kLacksPrivilege = "1227";
    if (error.details().subject != kLacksPrivilege) throw;
    throw Error(Fault::kEnvironment, error.what(),
                fmt::format("run GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {}", user_));
  }

  void AddTable(const std::string& database, const std::string& name, std::string_view engine) {
    const std::string quoted = QuoteIdentifier(database) + "." + QuoteIdentifier(name);
    try {
      connection_.Query(fmt::format("SELECT * FROM {} LIMIT 0", quoted));
    } catch (const Error& error) {
      throw Error(error.fault(), error.what(), fmt::format("run GRANT SELECT ON {} TO {}", quoted, user_));
    }
    const StoredTable stored = FindTable(connection_, database, name);
    for (const Field& field : selection_.columns) stored.Match(field, Role::kSource);
    pb::CapturePlan::Table& table = *plan_.add_tables();
    table.set_schema(database);
    table.set_name(name);
    if (options_.FollowsLog()) {
      CheckCascades(quoted);
      AddDefinition(table, stored, *plan_.mutable_start());
      pb::LogPlace::Table& definition = *plan_.mutable_start()->mutable_tables()->rbegin();
      CheckLabels(definition, quoted);
      if (options_.startup > Startup::kLatest) {
        const TextRows now = connection_.Query("SELECT FLOOR(UNIX_TIMESTAMP(NOW(3)) * 1000)");
        definition.set_described_millis(ParseInteger<int64_t>(now.Text(0, 0)).value_or(0));
      }
    }
    if (!options_.TakesSnapshot()) return;
    if (engine != "InnoDB" && options_.FollowsLog()) {
      Reject(fmt::format("{} has no transactions, so it cannot be read without a lock", quoted),
             fmt::format("run ALTER TABLE {} ENGINE = InnoDB", quoted));
    }
    const auto is_usable = [&](const std::string& column) {
      return !stored.Column(column).is_nullable && stored.Column(column).IsComparable();
    };
    for (const std::string& column : ChooseChunkKey(options_, stored.PrimaryKey(), is_usable, stored.description())) {
      table.add_chunk_key(stored.Column(column).name);
    }
    for (const std::string& column : stored.PrimaryKey()) table.add_primary_key(column);
  }

  // The binlog has the numbers of labels, and the server lists a label with ? for each character of four bytes.
  void CheckLabels(const pb::LogPlace::Table& table, const std::string& quoted) const {
    for (const ColumnDefinition& column : table.columns()) {
      const auto is_read = [&](const Field& field) { return Lowercase(field.name) == Lowercase(column.name()); };
      const auto is_unclear = [](const std::string& label) { return label.find('?') != std::string::npos; };
      if (column.charset() != "utf8mb4" || std::ranges::none_of(selection_.columns, is_read) ||
          std::ranges::none_of(column.labels(), is_unclear))
        continue;
      Reject(fmt::format(
                 "a label of column {} of {} has a question mark or an emoji, which the server does not tell apart",
                 QuoteIdentifier(column.name()), quoted),
             "make it a VARCHAR, or give it CHARACTER SET utf8mb3");
    }
  }

  // The information schema shows foreign keys only to a user who may change the table.
  void CheckCascades(const std::string& quoted) {
    const TextRows created = connection_.Query("SHOW CREATE TABLE " + quoted);
    if (!options_.ignores_cascades && HasCascade(TokenWalk(TokenizeStatement(created.Text(0, 1)))))
      throw CascadeError(quoted);
  }

  Connection& connection_;
  const Selection& selection_;
  const CaptureTable& options_;
  std::map<std::string, std::string> variables_;
  std::string user_;
  pb::CapturePlan plan_;
};

}  // namespace

pb::CapturePlan MakePlan(Connection& connection, const Selection& selection) {
  return Planner(connection, selection).Make();
}

StoredTable FindTable(Connection& connection, const std::string& database, const std::string& name) {
  if (std::optional<StoredTable> table = StoredTable::Find(connection, database, name)) return *std::move(table);
  throw Error(Fault::kEnvironment, fmt::format("the table {}.{} is gone from MySQL at {}", Sample(database),
                                               Sample(name), connection.address()));
}

void AddDefinition(const pb::CapturePlan::Table& table, const StoredTable& stored, pb::LogPlace& place) {
  pb::LogPlace::Table& definition = *place.add_tables();
  definition.set_schema(table.schema());
  definition.set_name(table.name());
  for (const jdbc::mysql::StoredColumn& column : stored.columns()) {
    ColumnDefinition& added = *definition.add_columns() =
        DefineColumn(column.name, TokenWalk(TokenizeStatement(column.type)));
    if (!column.collation.empty()) added.set_charset(column.collation.substr(0, column.collation.find('_')));
  }
}

pb::LogPlace VisiblePlace::Find() {
  if (!has_gtids_) {
    if (!sample_) {
      sample_ = EndOfBinlog(connection_);
      sampled_at_ = SteadyTime::Now();
    }
    const pb::LogPlace place = *sample_;
    if (is_sample_visible_ && !IsBeforeInFiles(place, EndOfBinlog(connection_))) return place;
    Pause(std::max(sampled_at_ + kTimeToBecomeVisible - SteadyTime::Now(), 0ms));
    sample_ = EndOfBinlog(connection_);
    is_sample_visible_ = !IsBeforeInFiles(place, *sample_);
    sampled_at_ = SteadyTime::Now();
    return place;
  }
  pb::LogPlace place = EndOfBinlog(connection_);
  // A transaction owns its GTID from before it is logged until it can be seen: UUID:5#THREAD:6#THREAD.
  const auto owned = [&] {
    std::string text(connection_.Query("SELECT @@global.gtid_owned").Text(0, 0));
    RE2::GlobalReplace(&text, R"(#\d+)", "");
    return GtidSet::Parse(text).value_or(GtidSet());
  };
  for (GtidSet under_way = owned(); under_way != GtidSet(); under_way = under_way.Intersection(owned())) {
    lease_.Require();
    Pause(1ms);
  }
  place.set_gtids(GtidsIn(connection_, "gtid_executed"));
  return place;
}

}  // namespace millrace::connectors::capture::mysql
