#include "connectors/jdbc/database.h"

#include <fmt/format.h>

#include "connectors/jdbc/postgres/postgres.h"
#include "core/error.h"
#include "core/log.h"
#include "io/retry.h"

namespace millrace::connectors::jdbc {
namespace {

constexpr Dialect kDialects[] = {{"postgresql", postgres::UnusedParameters, postgres::Connect}};

}  // namespace

const Dialect& DialectOf(const JdbcUrl& url) {
  for (const Dialect& dialect : kDialects) {
    if (dialect.scheme == url.scheme) return dialect;
  }
  throw BadOption("url", Error(Fault::kUnsupported, fmt::format("jdbc:{} URLs are not supported", Sample(url.scheme)),
                               "the jdbc connector speaks to PostgreSQL"));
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
