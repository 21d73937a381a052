#pragma once

#include <libpq-fe.h>

#include <memory>
#include <span>
#include <string>

#include "connectors/jdbc/jdbc_table.h"
#include "connectors/task_lease.h"
#include "core/time/time_zone.h"

namespace millrace::connectors::jdbc::postgres {

class Result {
 public:
  explicit Result(PGresult* result = nullptr) : result_(result, PQclear) {}

  PGresult* get() const { return result_.get(); }
  int rows() const { return PQntuples(get()); }
  int columns() const { return PQnfields(get()); }
  bool IsNull(int row, int column) const { return PQgetisnull(get(), row, column) != 0; }
  std::string_view Text(int row, int column) const {
    return {PQgetvalue(get(), row, column), static_cast<size_t>(PQgetlength(get(), row, column))};
  }

 private:
  std::unique_ptr<PGresult, decltype(&PQclear)> result_;
};

// A session in UTF-8, whose values travel as text. It stops waiting for an answer when the lease lapses.
// Every statement belongs between Begin and Commit: behind a pooler such as PgBouncer each transaction may run in
// another session, so settings are made anew for each, and last no longer.
class Connection {
 public:
  Connection(const JdbcUrl& url, const TimeZone& zone, TaskLease lease);

  const std::string& address() const { return address_; }
  void Begin();
  void Commit() { Execute("COMMIT"); }
  // Lets later transactions find the operators of an extension's type, after those of the search path.
  void SearchAlso(const std::string& quoted_schema);
  Result Execute(const std::string& sql, std::span<const std::string> parameters = {});
  // These follow a COPY ... FROM STDIN.
  void SendCopyRows(std::string_view rows);
  void EndCopy();

 private:
  [[noreturn]] void ThrowRefused(const char* const* names, const char* const* values) const;
  [[noreturn]] void ThrowLost() const;
  std::string Literal(std::string_view text) const;
  Result NextResult();
  // Waits for the statement to end, or to ask for its data.
  Result Finish();

  const std::string address_;
  const TaskLease lease_;
  std::string begin_;  // The statements that begin a transaction.
  std::unique_ptr<PGconn, decltype(&PQfinish)> connection_{nullptr, PQfinish};
};

}  // namespace millrace::connectors::jdbc::postgres
