#pragma once

#include <libpq-fe.h>

#include <memory>
#include <span>
#include <string>

#include "connectors/jdbc/jdbc_table.h"
#include "connectors/lease.h"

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

// A session in UTC and UTF-8, whose values travel as text. It stops waiting for an answer when the lease lapses.
class Connection {
 public:
  Connection(const JdbcUrl& url, Lease lease);

  const std::string& address() const { return address_; }
  Result Execute(const std::string& sql, std::span<const std::string> parameters = {});
  // These follow a COPY ... FROM STDIN.
  void SendCopyRows(std::string_view rows);
  void EndCopy();

 private:
  [[noreturn]] void ThrowRefused(const char* const* names, const char* const* values) const;
  [[noreturn]] void ThrowLost() const;
  Result NextResult();
  // Waits for the statement to end, or to ask for its data.
  Result Finish();

  const std::string address_;
  const Lease lease_;
  std::unique_ptr<PGconn, decltype(&PQfinish)> connection_{nullptr, PQfinish};
};

}  // namespace millrace::connectors::jdbc::postgres
