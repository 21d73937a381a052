#pragma once

#include <libpq-fe.h>

#include <memory>
#include <span>
#include <string>

#include "connectors/jdbc/jdbc_table.h"
#include "connectors/jdbc/session.h"
#include "connectors/task_lease.h"
#include "core/time/time_zone.h"

namespace millrace::connectors::jdbc::postgres {

// A session in UTF-8, whose values travel as text. It stops waiting for an answer when the lease lapses.
// The subject of an Error from the server is its SQLSTATE.
// A statement that reads or writes values belongs between Begin and Commit: behind a pooler such as PgBouncer each
// transaction may run in another session, so settings are made anew for each, and last no longer.
class Connection final : public Session {
 public:
  enum class Purpose : uint8_t { kStatements, kReplication };

  Connection(const JdbcUrl& url, const TimeZone& zone, TaskLease lease, Purpose purpose = Purpose::kStatements);

  // Takes any number of statements, and gives the answer to the last.
  TextRows Query(const std::string& sql) override;
  std::string Literal(std::string_view text) const override;
  std::string Identifier(std::string_view name) const override;

  const std::string& address() const { return address_; }
  // `modes` are those of BEGIN.
  void Begin(std::string_view modes = "");
  // For a transaction that was begun otherwise.
  void ApplySettings() { Query(settings_); }
  void Commit() { Execute("COMMIT"); }
  // Lets later transactions find the operators of an extension's type, after those of the search path.
  void SearchAlso(const std::string& quoted_schema);
  TextRows Execute(const std::string& sql, std::span<const std::string> parameters = {});
  // These follow a COPY ... FROM STDIN.
  void SendCopyRows(std::string_view rows);
  void EndCopy();
  // These follow a START_REPLICATION. The first gives nothing if no message comes soon. One lasts until the next.
  std::optional<std::string_view> NextMessage();
  void SendMessage(std::string_view message);

 private:
  using Result = std::unique_ptr<PGresult, decltype(&PQclear)>;

  [[noreturn]] void ThrowRefused(const char* const* names, const char* const* values) const;
  [[noreturn]] void ThrowLost() const;
  // Returns false if nothing has come for a moment.
  bool AwaitInput();
  Result NextResult();
  // Waits for the statement to end, or to ask for its data.
  TextRows Finish();

  const std::string address_;
  const TaskLease lease_;
  std::string settings_;  // The statements that follow BEGIN.
  std::unique_ptr<char, decltype(&PQfreemem)> message_{nullptr, PQfreemem};
  std::unique_ptr<PGconn, decltype(&PQfinish)> connection_{nullptr, PQfinish};
};

}  // namespace millrace::connectors::jdbc::postgres
