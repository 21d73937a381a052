#include "connectors/capture/postgres/plan.h"

#include <fmt/format.h>

#include <set>

#include "connectors/capture/key_ranges.h"
#include "connectors/jdbc/postgres/catalog.h"
#include "core/text/number_text.h"

namespace millrace::connectors::capture::postgres {
namespace {

using jdbc::TextRows;
using jdbc::postgres::Connection;
using jdbc::postgres::StoredTable;

constexpr const char* kListTables = R"(
SELECT n.nspname, c.relname, format('%I.%I', n.nspname, c.relname), c.relpersistence,
       has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT'), row_security_active(c.oid),
       CASE WHEN c.relispartition THEN pg_partition_root(c.oid)::oid END, c.oid, c.relkind
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p') AND n.nspname !~ '^(pg_|information_schema$)' ORDER BY 1, 2)";

// For the table, or each of its partitions: whether the log has whole old rows, and otherwise which columns it has.
constexpr const char* kListIdentities = R"(
SELECT c.oid::regclass, c.relreplident = 'f', a.attname
FROM pg_catalog.pg_class c
LEFT JOIN pg_catalog.pg_index i ON i.indrelid = c.oid AND i.indimmediate
  AND (c.relreplident = 'd' AND i.indisprimary OR c.relreplident = 'i' AND i.indisreplident)
LEFT JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND a.attnum = ANY (i.indkey[0:i.indnkeyatts - 1])
WHERE c.oid = $1::oid OR c.oid IN (SELECT relid FROM pg_partition_tree($1::oid)))";

// A column's shape changes when it is replaced, or gets a type that may give it other values.
constexpr const char* kListShapes = R"(
SELECT attname, attnum || ' ' || CASE WHEN atttypid IN ('text'::regtype, 'varchar'::regtype) THEN 'text'
  WHEN atttypid = 'numeric'::regtype THEN 'scale ' || ((atttypmod - 4) & 65535) ELSE atttypid || ' ' || atttypmod END
FROM pg_catalog.pg_attribute WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped)";

class Planner {
 public:
  Planner(Connection& connection, const Selection& selection, bool needs_old_rows)
      : connection_(connection),
        selection_(selection),
        options_(selection.options),
        needs_old_rows_(needs_old_rows),
        user_(connection.Query("SELECT quote_ident(current_user)").Text(0, 0)) {}

  pb::CapturePlan Make() {
    if (options_.FollowsLog()) CheckServer();
    const TextRows tables = connection_.Query(kListTables);
    for (const size_t row : MatchingRows(tables)) AddTable(tables, row);
    if (plan_.tables().empty()) {
      std::vector<std::string> names;
      for (size_t row = 0; row < tables.rows(); ++row) names.emplace_back(tables.Text(row, 1));
      throw Error(Fault::kEnvironment,
                  fmt::format("PostgreSQL at {} has no table that matches {}.{}", connection_.address(),
                              Sample(options_.schemas->text()), Sample(options_.tables->text())),
                  SuggestName(options_.tables->text(), names));
    }
    if (!options_.FollowsLog()) return plan_;
    for (const auto& [table, quoted] : to_publish_) Publish(plan_.tables(table), quoted);
    FixStart();
    return plan_;
  }

  void Verify() {
    const TextRows tables = connection_.Query(kListTables);
    const TextRows in_publication = connection_.Execute(
        "SELECT format('%I.%I', schemaname, tablename) FROM pg_catalog.pg_publication_tables WHERE pubname = $1",
        {&options_.publication, 1});
    const std::vector<std::string> published = in_publication.FirstColumn();
    std::set<std::string_view> found;
    for (const size_t row : MatchingRows(tables)) {
      const std::optional<uint32_t> planned = selection_.Find(tables.Text(row, 0), tables.Text(row, 1));
      const std::string quoted(tables.Text(row, 2));
      if (planned && selection_.plan.tables(static_cast<int>(*planned)).oid() != tables.Text(row, 7)) continue;
      if (std::ranges::count(published, quoted) == 0) {
        Reject(
            fmt::format("{} is not in the publication {}, so its changes are not logged", quoted, options_.publication),
            "start the job afresh; for tables that are made while it runs, use a publication FOR ALL TABLES");
      }
      if (!planned) continue;
      found.insert(tables.Text(row, 7));
      VerifyColumns(selection_.plan.tables(static_cast<int>(*planned)), quoted);
      CheckIdentity(StoredTable(connection_, quoted));
    }
    for (const pb::CapturePlan::Table& table : selection_.plan.tables()) {
      if (found.contains(table.oid())) continue;
      Reject(fmt::format("{}.{} has been dropped, renamed or replaced", Sample(table.schema()), Sample(table.name())),
             kStartAfresh);
    }
  }

 private:
  static constexpr const char* kStartAfresh = "start the job afresh, with the table as it is now";

  // A partition's rows come with those of its table.
  std::vector<size_t> MatchingRows(const TextRows& tables) const {
    std::vector<size_t> rows;
    std::set<std::string_view> oids;
    for (size_t row = 0; row < tables.rows(); ++row) {
      if (!options_.Matches(tables.Text(row, 0), tables.Text(row, 1))) continue;
      rows.push_back(row);
      oids.insert(tables.Text(row, 7));
    }
    std::erase_if(rows, [&](size_t row) { return oids.contains(tables.Text(row, 6)); });
    return rows;
  }

  OptionMap ShapesOf(const std::string& oid) {
    const TextRows rows = connection_.Execute(kListShapes, {&oid, 1});
    OptionMap shapes;
    for (size_t row = 0; row < rows.rows(); ++row) shapes.emplace(rows.Text(row, 0), rows.Text(row, 1));
    return shapes;
  }

  void VerifyColumns(const pb::CapturePlan::Table& table, const std::string& quoted) {
    OptionMap now = ShapesOf(table.oid());
    for (const Field& column : selection_.columns) {
      const std::string name = table.column_shapes().contains(column.name) ? column.name : Lowercase(column.name);
      if (!table.column_shapes().contains(name) || table.column_shapes().at(name) == now[name]) continue;
      Reject(fmt::format("column {} of {} has been dropped, renamed or given another type",
                         QuoteIdentifier(column.name), quoted),
             kStartAfresh);
    }
  }

  [[noreturn]] void Reject(std::string_view problem, std::string remedy) const {
    throw Error(Fault::kEnvironment, fmt::format("PostgreSQL at {}: {}", connection_.address(), problem),
                std::move(remedy));
  }

  void CheckServer() {
    const TextRows server =
        connection_.Query("SELECT current_setting('wal_level'), current_setting('server_version_num')");
    if (NumberIn(server, 1) < 130000) Reject("postgres-cdc needs version 13 or later", "");
    if (server.Text(0, 0) != "logical") {
      Reject(fmt::format("wal_level is {}, and must be logical", server.Text(0, 0)),
             "run ALTER SYSTEM SET wal_level = logical, and restart the server");
    }
    // Managed services grant the right in ways of their own, so it is tried.
    try {
      const Connection replication(options_.url, {}, {}, Connection::Purpose::kReplication);
    } catch (const Error& error) {
      if (error.fault() != Fault::kEnvironment) throw;
      throw Error(Fault::kEnvironment, error.what(), fmt::format("run ALTER ROLE {} REPLICATION", user_));
    }
  }

  void AddTable(const TextRows& tables, size_t row) {
    const std::string quoted(tables.Text(row, 2));
    if (tables.Text(row, 4) != "t") {
      Reject(fmt::format("the user may not read {}", quoted),
             fmt::format("run GRANT USAGE ON SCHEMA {0} TO {1}; GRANT SELECT ON {2} TO {1}",
                         connection_.Identifier(tables.Text(row, 0)), user_, quoted));
    }
    if (tables.Text(row, 5) == "t" && options_.FollowsLog()) {
      Reject(fmt::format("row security hides rows of {} from the snapshot, and not from the log", quoted),
             fmt::format("run ALTER ROLE {} BYPASSRLS", user_));
    }
    if (tables.Text(row, 3) != "p" && options_.FollowsLog()) {
      Reject(fmt::format("the changes of {} are not logged", quoted),
             fmt::format("run ALTER TABLE {} SET LOGGED", quoted));
    }
    const StoredTable stored(connection_, quoted);
    for (const Field& field : selection_.columns) {
      if (!stored.Match(field, Role::kSource).is_generated || !options_.FollowsLog()) continue;
      Reject(fmt::format("the generated column {} of {} is not in the log", QuoteIdentifier(field.name), quoted),
             "declare it as a computed column");
    }
    to_publish_.emplace_back(plan_.tables_size(), quoted);
    pb::CapturePlan::Table& table = *plan_.add_tables();
    table.set_schema(tables.Text(row, 0));
    table.set_name(tables.Text(row, 1));
    table.set_oid(stored.oid());
    for (const auto& [name, shape] : ShapesOf(stored.oid())) (*table.mutable_column_shapes())[name] = shape;
    if (options_.FollowsLog()) CheckIdentity(stored);
    if (!options_.TakesSnapshot()) return;
    std::vector<std::string> primary_key;
    for (const auto& column : stored.primary_key()) primary_key.push_back(column.name);
    const auto is_usable = [&](const std::string& name) {
      return !stored.Find(name).is_nullable && !stored.Find(name).is_generated;
    };
    for (const std::string& name : ChooseChunkKey(options_, primary_key, is_usable, stored.description())) {
      table.add_chunk_key(stored.Find(name).name);
    }
  }

  // This precedes publishing the table, after which the server refuses updates that it cannot log.
  void CheckIdentity(const StoredTable& stored) {
    const char* find_deferrable =
        "SELECT 1 FROM pg_catalog.pg_index WHERE indrelid = $1::oid AND indisprimary AND NOT indimmediate";
    if (!needs_old_rows_ && connection_.Execute(find_deferrable, {&stored.oid(), 1}).rows() > 0) {
      Reject(fmt::format("the primary key of {} is DEFERRABLE, so two rows may have one key for a moment",
                         stored.quoted()),
             "declare the table here without a PRIMARY KEY");
    }
    const TextRows rows = connection_.Execute(kListIdentities, {&stored.oid(), 1});
    std::map<std::string_view, std::set<std::string_view>> identities;
    for (size_t row = 0; row < rows.rows(); ++row) {
      if (rows.Text(row, 1) != "t") identities[rows.Text(row, 0)].insert(rows.Text(row, 2));
    }
    for (const auto& [table, identity] : identities) {
      const auto is_logged = [&](const std::string& name) { return identity.contains(stored.Find(name).name); };
      if (!needs_old_rows_ && std::ranges::all_of(options_.primary_key, is_logged)) continue;
      Reject(
          fmt::format("the log lacks {} of {}", needs_old_rows_ ? "the old rows" : "the declared primary key", table),
          fmt::format(
              "run ALTER TABLE {} REPLICA IDENTITY FULL, or declare the PRIMARY KEY that it has in the database",
              table));
    }
  }

  void Publish(const pb::CapturePlan::Table& table, const std::string& quoted) {
    const std::string publication = connection_.Identifier(options_.publication);
    const std::vector<std::string> names{options_.publication, table.schema(), table.name()};
    const TextRows kinds = connection_.Execute(
        "SELECT pubinsert AND pubupdate AND pubdelete AND pubtruncate FROM pg_catalog.pg_publication WHERE pubname = "
        "$1",
        {names.data(), 1});
    if (kinds.rows() > 0 && kinds.Text(0, 0) != "t") {
      Reject(fmt::format("the publication {} leaves out some kinds of change", publication),
             fmt::format("run ALTER PUBLICATION {} SET (publish = 'insert, update, delete, truncate')", publication));
    }
    const auto find = [&] {
      return connection_.Execute(
          "SELECT to_jsonb(t) ->> 'rowfilter' FROM pg_catalog.pg_publication_tables t "
          "WHERE pubname = $1 AND schemaname = $2 AND tablename = $3",
          names);
    };
    if (find().rows() == 0) {
      Run(kinds.rows() > 0 ? fmt::format("ALTER PUBLICATION {} ADD TABLE ONLY {}", publication, quoted)
                           : fmt::format("CREATE PUBLICATION {} FOR {} WITH (publish_via_partition_root)", publication,
                                         options_.publishes_all_tables ? "ALL TABLES" : "TABLE ONLY " + quoted));
    }
    if (const TextRows found = find(); found.rows() == 0 || !found.IsNull(0, 0)) {
      Reject(fmt::format("the publication {} does not have all the changes of {} under that name", publication, quoted),
             "name a new publication in 'debezium.publication.name'");
    }
  }

  void Run(const std::string& statement) {
    const std::string remedy = fmt::format("as the table's owner, run {}", statement);
    if (!options_.changes_publication) Reject("the table is not in the publication", remedy);
    try {
      connection_.Query(statement);
    } catch (const Error& error) {
      throw Error(error.fault(), error.what(), remedy);
    }
  }

  void FixStart() {
    const std::string slot = connection_.Literal(options_.slot);
    const std::string find = fmt::format(
        "SELECT confirmed_flush_lsn - '0/0', plugin = 'pgoutput' AND database = current_database() AND wal_status <> "
        "'lost', "
        "active, pg_current_wal_lsn() - '0/0', {} FROM pg_catalog.pg_replication_slots WHERE slot_name = {}",
        kSystemId, slot);
    if (connection_.Query(find).rows() == 0) MakeSlot(slot);
    const TextRows found = connection_.Query(find);
    const std::string other_slot =
        fmt::format("choose another 'slot.name', or run SELECT pg_drop_replication_slot({})", slot);
    if (found.Text(0, 1) != "t")
      Reject(fmt::format("the slot {} is lost, or for another database or plugin", slot), other_slot);
    if (found.Text(0, 2) == "t")
      Reject(fmt::format("the slot {} is in use", slot), "give each job its own 'slot.name'");
    const uint64_t confirmed = NumberIn(found);
    plan_.mutable_start()->set_offset(options_.startup == Startup::kEarliest ? confirmed
                                                                             : std::max(confirmed, NumberIn(found, 3)));
    plan_.set_server(found.Text(0, 4));
    plan_.set_last_earlier_id(NumberIn(connection_.Query("SELECT pg_current_xact_id()")));
  }

  void MakeSlot(const std::string& slot) try {
    if (options_.startup == Startup::kEarliest) Reject(fmt::format("there is no slot {} to go on from", slot), "");
    // The server would otherwise make the slot after the job has given up.
    connection_.Query(fmt::format(
        "SET LOCAL statement_timeout = '7s'; SELECT pg_create_logical_replication_slot({}, 'pgoutput')", slot));
    plan_.set_has_made_slot(true);
  } catch (const Error& error) {
    const std::string& state = error.details().subject;
    if (state == "53400")
      throw Error(Fault::kEnvironment, error.what(),
                  "drop a slot, or run ALTER SYSTEM SET max_replication_slots higher, and restart the server");
    if (state != "57014") throw;
    Reject(fmt::format("the slot {} cannot be made until the transactions that are open have ended", slot),
           fmt::format("try again, or run SELECT pg_create_logical_replication_slot({}, 'pgoutput') first", slot));
  }

  Connection& connection_;
  const Selection& selection_;
  const CaptureTable& options_;
  const bool needs_old_rows_;
  const std::string user_;
  pb::CapturePlan plan_;
  std::vector<std::pair<int, std::string>> to_publish_;
};

}  // namespace

pb::CapturePlan MakePlan(Connection& connection, const Selection& selection, bool needs_old_rows) {
  return Planner(connection, selection, needs_old_rows).Make();
}

void VerifyPlan(Connection& connection, const Selection& selection, bool needs_old_rows) {
  Planner(connection, selection, needs_old_rows).Verify();
}

std::string QuotedName(const jdbc::Session& session, std::string_view schema, std::string_view table) {
  return session.Identifier(schema) + "." + session.Identifier(table);
}

uint64_t NumberIn(const TextRows& answer, size_t column) {
  return ParseInteger<int64_t>(answer.Text(0, column)).value_or(0);
}

}  // namespace millrace::connectors::capture::postgres
