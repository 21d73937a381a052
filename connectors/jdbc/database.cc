#include "connectors/jdbc/database.h"

#include <fmt/format.h>

#include "connectors/jdbc/mysql/mysql.h"
#include "connectors/jdbc/postgres/postgres.h"
#include "core/error.h"
#include "core/log.h"
#include "io/retry.h"

namespace millrace::connectors::jdbc {
namespace {

constexpr Dialect MysqlDialect(std::string_view scheme) {
  return {scheme,
          mysql::UnusedParameters,
          mysql::Connect,
          mysql::OpenSession,
          mysql::ListDatabases,
          mysql::ListTables,
          mysql::DescribeTable};
}

constexpr Dialect kDialects[] = {{"postgresql", postgres::UnusedParameters, postgres::Connect, postgres::OpenSession,
                                  postgres::ListDatabases, postgres::ListTables, postgres::DescribeTable},
                                 MysqlDialect("mysql"),
                                 MysqlDialect("mariadb")};

}  // namespace

const Dialect& DialectOf(const JdbcUrl& url) {
  for (const Dialect& dialect : kDialects) {
    if (dialect.scheme == url.scheme) return dialect;
  }
  throw BadOption("url", Error(Fault::kUnsupported, fmt::format("jdbc:{} URLs are not supported", Sample(url.scheme)),
                               "PostgreSQL, MySQL and MariaDB are built in; for another, add Flink's JDBC connector "
                               "and the driver with ADD JAR"));
}

std::string KeyComparison(std::span<const std::string> left, std::string_view relation,
                          std::span<const std::string> right) {
  if (left.size() == 1) return fmt::format("{} {} {}", left[0], relation, right[0]);
  return fmt::format("({0} {2}= {1} AND ({0} {2} {1} OR {3}))", left[0], right[0], relation[0],
                     KeyComparison(left.subspan(1), relation, right.subspan(1)));
}

void CheckAccess(const JdbcTable& table, const Access& access) try {
  const SteadyTime deadline = SteadyTime::Now() + 8s;
  DialectOf(table.url).connect(table, access, TaskLease([deadline] { return SteadyTime::Now() < deadline; }));
} catch (const Error& error) {
  if (error.fault() != Fault::kTransient) throw;
  throw Error(Fault::kEnvironment, error.what(), error.details().hint);
}

Database& Reconnecting::Get() {
  if (database_ == nullptr) {
    Retry({.limit = table_.reconnect_time, .goes_on = [&] { return lease_.IsHeld(); }},
          [&] { database_ = DialectOf(table_.url).connect(table_, access_, lease_); });
  }
  return *database_;
}

void Reconnecting::Run(int64_t retries, const std::function<void(Database&)>& work) {
  // Get has waited for as long as it may, so its failure is the last.
  bool has_connected = false;
  const RetryPolicy policy{.most_retries = retries,
                           .goes_on = [&] { return has_connected && lease_.IsHeld(); },
                           .on_retry = [](const Error& error) { log::Warning("{}; connecting again", error.what()); }};
  Retry(policy, [&] {
    has_connected = false;
    Database& database = Get();
    has_connected = true;
    try {
      lease_.Require();
      work(database);
    } catch (const Error&) {
      database_.reset();
      throw;
    }
  });
}

}  // namespace millrace::connectors::jdbc
