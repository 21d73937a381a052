#include "connectors/jdbc/database.h"

#include <fmt/format.h>

#include "connectors/jdbc/postgres/postgres.h"
#include "core/error.h"
#include "core/log.h"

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
  const Millis deadline = SteadyMillis() + 8000;
  DialectOf(table.url).connect(table, access, TaskLease([deadline] { return SteadyMillis() < deadline; }));
} catch (const Error& error) {
  if (error.fault() != Fault::kTransient) throw;
  throw Error(Fault::kEnvironment, error.what(), error.details().hint);
}

Database& Reconnecting::Get() {
  for (std::optional<Backoff> backoff; database_ == nullptr;) {
    try {
      database_ = DialectOf(table_.url).connect(table_, access_, lease_);
    } catch (const Error& error) {
      if (!backoff) backoff.emplace(lease_, table_.reconnect_time);
      if (error.fault() != Fault::kTransient || !backoff->Wait()) throw;
    }
  }
  return *database_;
}

void Reconnecting::Run(int64_t retries, const std::function<void(Database&)>& work) {
  for (;; --retries) {
    Database& database = Get();
    try {
      lease_.Require();
      return work(database);
    } catch (const Error& error) {
      database_.reset();
      if (error.fault() != Fault::kTransient || retries == 0 || !lease_.IsHeld()) throw;
      log::Warning("{}; connecting again", error.what());
    }
  }
}

}  // namespace millrace::connectors::jdbc
