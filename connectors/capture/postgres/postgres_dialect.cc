#include <fmt/format.h>
#include <fmt/ranges.h>

#include "connectors/capture/dialect.h"
#include "connectors/capture/postgres/pgoutput.h"
#include "connectors/capture/postgres/plan.h"
#include "connectors/jdbc/postgres/catalog.h"
#include "connectors/support/reader_support.h"
#include "core/log.h"
#include "core/text/number_text.h"

namespace millrace::connectors::capture {
namespace postgres {
namespace {

class PostgresServer final : public Server {
 public:
  PostgresServer(const Selection& selection, TaskLease lease)
      : selection_(selection), lease_(std::move(lease)), connection_(selection.options.url, selection.zone, lease_) {}

  pb::CapturePlan Plan(bool needs_old_rows) override { return MakePlan(connection_, selection_, needs_old_rows); }
  void VerifyPlan(bool needs_old_rows) override { postgres::VerifyPlan(connection_, selection_, needs_old_rows); }
  jdbc::Session& session() override { return connection_; }

  TableAccess Describe(uint32_t number) override {
    const pb::CapturePlan::Table& table = selection_.plan.tables(static_cast<int>(number));
    const jdbc::postgres::StoredTable stored(connection_, QuotedName(connection_, table.schema(), table.name()));
    // The log has the rows of a table that inherits from this one under that table's name.
    const bool has_partitions =
        connection_.Execute("SELECT FROM pg_catalog.pg_partitioned_table WHERE partrelid = $1::oid", {&stored.oid(), 1})
            .changed_rows > 0;
    TableAccess access{.version = {table.schema(), table.name(), number},
                       .quoted = (has_partitions ? "" : "ONLY ") + stored.quoted()};
    for (const Field& column : selection_.columns) {
      const jdbc::postgres::StoredColumn& found = stored.Match(column, Role::kSource);
      if (column.type.layout() >= Layout::kBytes) {
        access.lengths.push_back(fmt::format("COALESCE(octet_length({}{}), 0)::bigint", found.quoted,
                                             column.type.IsBinary() ? "" : "::text"));
      }
      access.version.readers.push_back(ReaderOf(column, selection_.zone));
    }
    for (const std::string& name : selection_.CellNames(number)) access.cells.push_back(stored.Find(name).quoted);
    for (const std::string& name : table.chunk_key()) {
      const jdbc::postgres::StoredColumn& column = stored.Find(name);
      if (column.type_schema != "pg_catalog") connection_.SearchAlso(column.type_schema);
      access.key.push_back(column.quoted);
      const std::string ending =
          "::" + column.type + (column.own_collation.empty() ? "" : " COLLATE " + column.own_collation);
      access.literals.emplace_back(
          [this, ending](std::string_view text) { return connection_.Literal(text) + ending; });
    }
    return access;
  }

  void Begin() override { connection_.Begin("READ ONLY"); }

  // The lock is the one that any SELECT takes. It comes first, since a truncate would empty an earlier view too.
  std::optional<pb::LogView> BeginRead(const TableAccess& table, ChangeListener&) override {
    // Begin would take the view early, as it sets the search path with a SELECT.
    connection_.Query(fmt::format("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; LOCK TABLE {} IN ACCESS SHARE MODE",
                                  table.quoted));
    connection_.ApplySettings();
    if (!selection_.options.FollowsLog()) return pb::LogView();
    const auto [oldest_id, view] = CurrentView();
    if (oldest_id > selection_.plan.last_earlier_id()) return view;
    Commit();
    if (!std::exchange(has_said_why_it_waits_, true)) {
      log::Info("the snapshot of {} waits for the transactions that were open when the job started",
                table.version.name);
    }
    return std::nullopt;
  }

  jdbc::TextRows CurrentValue(const Transaction& transaction, const TableVersion& table, const std::string& column,
                              Cells key) override {
    // A commit is in the log a moment before others can see it, or longer if it waits for a standby.
    while (!PostgresDialect().Sees(CurrentView().second, transaction)) {
      lease_.Require();
      Pause(2ms);
    }
    const std::string quoted = QuotedName(connection_, table.schema, table.name);
    if (!described_.contains(quoted)) described_.try_emplace(quoted, connection_, quoted);
    const jdbc::postgres::StoredTable& stored = described_.at(quoted);
    std::vector<std::string> conditions;
    for (size_t i = 0; i < key.size(); ++i) {
      conditions.push_back(stored.Find(selection_.options.primary_key[i]).quoted + " = " +
                           connection_.Literal(key[i].text));
    }
    Begin();
    jdbc::TextRows value = connection_.Query(
        fmt::format("SELECT {} FROM {} WHERE {}", stored.Find(column).quoted, quoted, fmt::join(conditions, " AND ")));
    Commit();
    return value;
  }

  std::optional<RetainedLog> MeasureRetainedLog() override {
    const jdbc::TextRows slot = connection_.Execute(
        "SELECT greatest(pg_current_wal_lsn() - confirmed_flush_lsn, 0), "
        "pg_size_bytes(current_setting('max_wal_size')) "
        "FROM pg_catalog.pg_replication_slots WHERE slot_name = $1",
        {&selection_.options.slot, 1});
    return slot.rows() > 0 ? std::optional(RetainedLog{NumberIn(slot), NumberIn(slot, 1)}) : std::nullopt;
  }

  void DropSlot() override {
    connection_.Execute("SELECT pg_drop_replication_slot($1)", {&selection_.options.slot, 1});
  }

 private:
  // With the id of the oldest transaction that is running.
  std::pair<uint64_t, pb::LogView> CurrentView() {
    const jdbc::TextRows seen = connection_.Query(
        "SELECT pg_snapshot_xmin(s), pg_snapshot_xmax(s), pg_current_wal_insert_lsn() - '0/0', "
        "split_part(s::text, ':', 3) FROM pg_current_snapshot() s");
    pb::LogView view;
    view.set_next_id(NumberIn(seen, 1));
    view.mutable_end()->set_offset(NumberIn(seen, 2));
    for (const std::string& id : SplitList(seen.Text(0, 3), ','))
      view.add_running_ids(ParseInteger<int64_t>(id).value());
    return {NumberIn(seen), view};
  }

  const Selection& selection_;
  const TaskLease lease_;
  jdbc::postgres::Connection connection_;
  std::map<std::string, jdbc::postgres::StoredTable> described_;
  bool has_said_why_it_waits_ = false;
};

class SlotStream final : public LogStream {
 public:
  SlotStream(const Selection& selection, uint64_t from, TaskLease lease)
      : connection_(selection.options.url, selection.zone, std::move(lease),
                    jdbc::postgres::Connection::Purpose::kReplication) {
    const CaptureTable& options = selection.options;
    // The server would start at the slot's own place, if that is later, without a word.
    const jdbc::TextRows slot = connection_.Query(fmt::format(
        "SELECT confirmed_flush_lsn - '0/0', wal_status, {} FROM pg_catalog.pg_replication_slots WHERE slot_name = {}",
        kSystemId, connection_.Literal(options.slot)));
    const char* problem = slot.rows() == 0                             ? "is gone"
                          : slot.Text(0, 2) != selection.plan.server() ? "is on another server than the job has read"
                          : slot.Text(0, 1) == "lost"                  ? "has lost its log"
                          : NumberIn(slot) > from ? "has moved past changes that the job has not read"
                                                  : nullptr;
    if (problem != nullptr) {
      throw Error(
          Fault::kEnvironment,
          fmt::format("the replication slot {} of PostgreSQL at {} {}", options.slot, connection_.address(), problem),
          "start the job afresh, so that it reads the tables again");
    }
    // The commands of replication have no E'' strings.
    connection_.Query(
        fmt::format("START_REPLICATION SLOT {} LOGICAL {:X}/{:X} (proto_version '1', publication_names {})",
                    connection_.Identifier(options.slot), from >> 32, from & UINT32_MAX,
                    QuoteString(connection_.Identifier(options.publication))));
  }

  std::optional<std::string_view> Next() override { return connection_.NextMessage(); }

  // It has the places that are written, flushed and applied, the client's time, and a request for a keepalive.
  void Confirm(const pb::LogPlace& place, bool releases) override {
    Buffer message;
    message.Append('r');
    for (int i = 0; i < 3; ++i) message.AppendFixed(__builtin_bswap64(i == 0 || releases ? place.offset() : 0));
    message.AppendFixed<uint64_t>(0);
    message.Append('\1');
    connection_.SendMessage(message.view());
  }

 private:
  jdbc::postgres::Connection connection_;
};

class Postgres final : public Dialect {
 public:
  std::unique_ptr<Server> Connect(const Selection& selection, TaskLease lease) const override {
    return std::make_unique<PostgresServer>(selection, std::move(lease));
  }
  std::unique_ptr<LogStream> OpenLog(const Selection& selection, const pb::LogPlace& from,
                                     TaskLease lease) const override {
    return std::make_unique<SlotStream>(selection, from.offset(), std::move(lease));
  }
  std::unique_ptr<LogDecoder> MakeDecoder(const Selection& selection, const pb::LogPlace& from) const override {
    return MakePgoutputDecoder(selection, from);
  }

  bool HasSlots() const override { return true; }
  pb::LogPlace Earliest(const pb::LogPlace& one, const pb::LogPlace& other) const override {
    return one.offset() <= other.offset() ? one : other;
  }
  bool HasReached(const pb::LogPlace& place, const pb::LogPlace& goal) const override {
    return place.offset() >= goal.offset();
  }

  // The log has only the lower half of an id. A slot keeps ids from getting two billion apart.
  bool Sees(const pb::LogView& view, const Transaction& transaction) const override {
    const auto distance = static_cast<int32_t>(transaction.id - view.next_id());
    return distance < 0 && std::ranges::count(view.running_ids(), view.next_id() + distance) == 0;
  }
};

}  // namespace
}  // namespace postgres

const Dialect& PostgresDialect() {
  static const postgres::Postgres dialect;
  return dialect;
}

}  // namespace millrace::connectors::capture
