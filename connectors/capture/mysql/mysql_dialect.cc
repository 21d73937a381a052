#include <fmt/format.h>

#include "connectors/capture/mysql/binlog.h"
#include "connectors/capture/mysql/binlog_stream.h"
#include "connectors/capture/mysql/gtid_set.h"
#include "connectors/capture/mysql/plan.h"
#include "connectors/capture/mysql/table_map.h"

namespace millrace::connectors::capture {
namespace mysql {
namespace {

class MysqlServer final : public Server {
 public:
  MysqlServer(const Selection& selection, TaskLease lease)
      : selection_(selection),
        lease_(std::move(lease)),
        connection_(selection.options.url, lease_),
        visible_(connection_, selection.plan.start().has_gtids(), lease_) {
    connection_.Query("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ");
  }

  pb::CapturePlan Plan(bool) override { return MakePlan(connection_, selection_); }
  jdbc::Session& session() override { return connection_; }

  TableAccess Describe(uint32_t number) override {
    const pb::CapturePlan::Table& table = selection_.plan.tables(static_cast<int>(number));
    const jdbc::mysql::StoredTable stored = FindTable(connection_, table.schema(), table.name());
    TableAccess access{.version = {table.schema(), table.name(), number}, .quoted = stored.quoted()};
    for (const Field& column : selection_.columns) {
      access.version.readers.push_back(ReaderOf(column, stored.Match(column, Role::kSource).stored, selection_.zone));
      if (column.type.layout() >= Layout::kBytes) {
        access.lengths.push_back(fmt::format("COALESCE(LENGTH({}), 0)", QuoteIdentifier(column.name)));
      }
    }
    for (const std::string& name : selection_.CellNames(number)) access.cells.push_back(stored.Column(name).Selected());
    for (const std::string& name : table.chunk_key()) {
      access.key.push_back(QuoteIdentifier(name));
      access.literals.emplace_back(
          [this, column = stored.Column(name)](std::string_view text) { return column.Literal(connection_, text); });
    }
    return access;
  }

  void Begin() override { connection_.Query("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY"); }

  // Without a lock, MySQL does not say where in the binlog a transaction's view lies. It is between two places, and the
  // view that is returned is that of the later.
  std::optional<pb::LogView> BeginRead(const TableAccess& table, ChangeListener& unsure) override {
    pb::LogView view;
    if (selection_.options.FollowsLog()) *view.mutable_end() = visible_.Find();
    Begin();
    if (!selection_.options.FollowsLog()) return view;
    const pb::LogPlace end = EndOfBinlog(connection_);
    if (IsBeforeInFiles(view.end(), end))
      *view.mutable_end() = ReadBetween(view.end(), end, *table.version.planned, unsure);
    return view;
  }

 private:
  // Only this table is read, as it is defined now.
  pb::LogPlace ReadBetween(pb::LogPlace from, const pb::LogPlace& end, uint32_t number, ChangeListener& listener) try {
    const pb::CapturePlan::Table& table = selection_.plan.tables(static_cast<int>(number));
    Selection one_table = selection_;
    one_table.options.schemas = Pattern::Exactly(table.schema());
    one_table.options.tables = Pattern::Exactly(table.name());
    AddDefinition(table, FindTable(connection_, table.schema(), table.name()), from);
    from.set_folds_names(selection_.plan.start().folds_names());
    const std::unique_ptr<LogDecoder> decoder = MakeBinlogDecoder(one_table, from);
    from.clear_gtids();  // The server would search its file for them.
    BinlogStream stream(selection_.options, from, selection_.plan.server(), lease_);
    while (IsBeforeInFiles(decoder->Place(), end)) {
      for (const std::string_view event = *stream.Next(); !decoder->Decode(event, listener);) lease_.Require();
    }
    return decoder->Place();
  } catch (const Error& error) {
    // The table may have been altered just then. If not, the log reader will meet the fault again.
    if (error.fault() != Fault::kData) throw;
    throw Error(Fault::kTransient, error.what(), error.details().hint);
  }

  const Selection& selection_;
  const TaskLease lease_;
  jdbc::mysql::Connection connection_;
  VisiblePlace visible_;
};

class Mysql final : public Dialect {
 public:
  std::unique_ptr<Server> Connect(const Selection& selection, TaskLease lease) const override {
    return std::make_unique<MysqlServer>(selection, std::move(lease));
  }
  std::unique_ptr<LogStream> OpenLog(const Selection& selection, const pb::LogPlace& from,
                                     TaskLease lease) const override {
    return std::make_unique<BinlogStream>(selection.options, from, selection.plan.server(), std::move(lease));
  }
  std::unique_ptr<LogDecoder> MakeDecoder(const Selection& selection, const pb::LogPlace& from) const override {
    return MakeBinlogDecoder(selection, from);
  }

  bool HasSlots() const override { return false; }

  pb::LogPlace Earliest(const pb::LogPlace& one, const pb::LogPlace& other) const override {
    if (!one.has_gtids()) return IsBeforeInFiles(other, one) ? other : one;
    pb::LogPlace both;
    both.set_gtids(GtidSet::Decode(one.gtids()).Intersection(GtidSet::Decode(other.gtids())).Encode());
    return both;
  }

  bool HasReached(const pb::LogPlace& place, const pb::LogPlace& goal) const override {
    return place.has_gtids() ? Earliest(place, goal).gtids() == goal.gtids() : !IsBeforeInFiles(place, goal);
  }

  bool Sees(const pb::LogView& view, const Transaction& transaction) const override {
    const pb::LogPlace& end = view.end();
    if (end.has_gtids()) return GtidSet::Decode(end.gtids()).Contains(transaction.source, transaction.id);
    return !IsBefore(end.file(), end.offset(), transaction.file, transaction.offset);
  }
};

}  // namespace
}  // namespace mysql

const Dialect& MysqlDialect() {
  static const mysql::Mysql dialect;
  return dialect;
}

}  // namespace millrace::connectors::capture
