#pragma once

#include <memory>

#include "connectors/capture/changes.h"
#include "connectors/connector.h"
#include "connectors/jdbc/session.h"
#include "io/retry.h"

// All that differs between the databases whose changes are captured.
namespace millrace::connectors::capture {

// How a table of the plan is queried.
struct TableAccess {
  TableVersion version;
  std::string quoted;
  std::vector<std::string> cells;    // What selects each cell of a row.
  std::vector<std::string> lengths;  // The SQL of the bytes in each of those that may be long, or 0 for NULL.
  std::vector<std::string> key;      // The quoted columns of its chunk key.
  // For each of those, the SQL of a value. It compares with another such value as it does with the column.
  std::vector<std::function<std::string(std::string_view)>> literals;
};

// One connection. A call throws kTransient if it is lost.
class Server {
 public:
  virtual ~Server() = default;

  // For when a job is submitted: checks the server's settings, the user's rights and the tables, and fixes the start.
  // `needs_old_rows` says that the job cannot apply a change by its key alone.
  virtual pb::CapturePlan Plan(bool needs_old_rows) = 0;

  virtual jdbc::Session& session() = 0;
  virtual TableAccess Describe(uint32_t table) = 0;

  // Queries about values belong between these two.
  virtual void Begin() = 0;
  void Commit() { session().Query("COMMIT"); }
  // As Begin, for a transaction in which the table stays as it is. The changes that `unsure` hears of belong to the
  // view, and the transaction may or may not see them. Gives nothing, and begins none, if it is too early for that.
  virtual std::optional<pb::LogView> BeginRead(const TableAccess& table, ChangeListener& unsure) = 0;

  // A value that the log has left out, as it is now, after the transaction. `key` holds the cells of the declared
  // primary key.
  virtual jdbc::TextRows CurrentValue(const Transaction&, const TableVersion&, const std::string& /*column*/,
                                      Cells /*key*/) {
    return jdbc::TextRows();
  }
  // Throws kEnvironment if the tables have changed in a way that the log does not show.
  virtual void VerifyPlan(bool /*needs_old_rows*/) {}
  virtual std::optional<RetainedLog> MeasureRetainedLog() { return std::nullopt; }
  virtual void DropSlot() {}
};

// The messages of a log, on a connection of their own.
class LogStream {
 public:
  virtual ~LogStream() = default;
  // Gives nothing if none comes for a moment. A message is not empty, and lasts until the next call.
  virtual std::optional<std::string_view> Next() = 0;
  // Tells the server that the reader lives and has come to the place, and whether it may delete what lies before.
  virtual void Confirm(const pb::LogPlace&, bool /*releases*/) {}
};

// A selection must outlive what is made from it.
class Dialect {
 public:
  virtual std::unique_ptr<Server> Connect(const Selection& selection, TaskLease lease) const = 0;
  // Throws kEnvironment if the server no longer has the log from that place on.
  virtual std::unique_ptr<LogStream> OpenLog(const Selection& selection, const pb::LogPlace& from,
                                             TaskLease lease) const = 0;
  virtual std::unique_ptr<LogDecoder> MakeDecoder(const Selection& selection, const pb::LogPlace& from) const = 0;

  // Whether the server deletes its log only once it is confirmed, and may leave out large values that have not changed.
  virtual bool HasSlots() const = 0;
  // A place that is after neither.
  virtual pb::LogPlace Earliest(const pb::LogPlace& one, const pb::LogPlace& other) const = 0;
  virtual bool HasReached(const pb::LogPlace& place, const pb::LogPlace& goal) const = 0;
  virtual bool Sees(const pb::LogView& view, const Transaction& transaction) const = 0;

 protected:
  ~Dialect() = default;
};

const Dialect& PostgresDialect();
const Dialect& MysqlDialect();

// A connection that is made when it is needed, and remembers its tables.
class LazyServer {
 public:
  LazyServer(const Dialect& dialect, const Selection& selection, TaskLease lease)
      : dialect_(dialect), selection_(selection), lease_(std::move(lease)) {}

  Server& Get() {
    if (server_ == nullptr) server_ = dialect_.Connect(selection_, lease_);
    return *server_;
  }
  // Requires that no transaction is open, the first time for each table.
  const TableAccess& Table(uint32_t table) {
    if (!tables_.contains(table)) tables_.emplace(table, Get().Describe(table));
    return tables_.at(table);
  }
  // Does it again on a new connection if this one is lost, for as long as the table's options allow.
  void Insist(const std::function<void()>& work) {
    Retry({.limit = selection_.options.reconnect_time,
           .goes_on = [&] { return lease_.IsHeld(); },
           .on_retry = [&](const Error&) { Close(); }},
          work);
  }
  void Close() {
    tables_.clear();
    server_.reset();
  }

 private:
  const Dialect& dialect_;
  const Selection& selection_;
  const TaskLease lease_;
  std::unique_ptr<Server> server_;
  std::map<uint32_t, TableAccess> tables_;
};

}  // namespace millrace::connectors::capture
