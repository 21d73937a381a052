#include "connectors/jdbc/postgres/connection.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>
#include <poll.h>

#include <algorithm>

#include "connectors/jdbc/postgres/postgres.h"
#include "connectors/support/reader_support.h"
#include "core/error.h"
#include "core/error_codes.h"
#include "core/log.h"
#include "core/process/installation.h"
#include "core/text/number_text.h"

namespace millrace::connectors::jdbc::postgres {
namespace {

constexpr int kBetweenLooksAtLease = 100;
constexpr Millis kTimeToGatherMessages = 1ms;

// The JDBC driver's parameters, and what libpq calls them. No other reaches libpq.
const OptionMap& KnownParameters() {
  static const OptionMap kNames{{"user", "user"},
                                {"password", "password"},
                                {"sslmode", "sslmode"},
                                {"sslrootcert", "sslrootcert"},
                                {"sslcert", "sslcert"},
                                {"sslkey", "sslkey"},
                                {"sslpassword", "sslpassword"},
                                {"ApplicationName", "application_name"},
                                {"connectTimeout", "connect_timeout"},
                                {"options", "options"},
                                {"channelBinding", "channel_binding"},
                                {"ssl", ""},
                                {"currentSchema", ""},
                                {"targetServerType", ""},
                                {"stringtype", ""},
                                {"reWriteBatchedInserts", ""}};
  return kNames;
}

// The JDBC driver's parameters that choose another server or database than the URL names.
constexpr std::string_view kRefusedParameters[] = {"PGDBNAME", "PGHOST",      "PGPORT",  "dbname",       "host",
                                                   "port",     "replication", "service", "socketFactory"};

// libpq's target_session_attrs for the JDBC driver's targetServerType.
std::string SessionAttributesFor(const std::string& type) {
  if (type == "any") return type;
  if (type == "primary" || type == "master") return "read-write";
  if (type == "secondary" || type == "slave") return "read-only";
  if (type == "preferSecondary" || type == "preferSlave") return "prefer-standby";
  throw BadOption("url", Error(Fault::kUnsupported,
                               fmt::format("targetServerType={} in option 'url' is not supported", Sample(type)),
                               "use any, primary, secondary or preferSecondary"));
}

// PostgreSQL reads the sign in GMT+08:00 as POSIX does, the other way round. A number of hours has the usual sign.
std::string ServerNameOf(const TimeZone& zone) {
  const std::string name = zone.name();
  if (name == "default") {
    throw Error(Fault::kEnvironment, "this machine's time zone has no name that PostgreSQL could be told",
                "SET 'table.local-time-zone'");
  }
  const bool is_offset = name.find('/') == std::string::npos && name.find_first_of("+-") != std::string::npos;
  return is_offset ? fmt::format("{}", static_cast<double>(zone.ToLocal(0)) / 3600) : name;
}

OptionMap SettingsFor(const JdbcUrl& url) {
  // The password file of the account that runs the worker is not the script's to use.
  OptionMap settings{{"dbname", url.database},       {"application_name", "millrace"}, {"client_encoding", "UTF8"},
                     {"connect_timeout", "4"},       {"keepalives_idle", "30"},        {"tcp_user_timeout", "60000"},
                     {"passfile", "/dev/null/none"}, {"gssencmode", "disable"}};
  for (const JdbcUrl::Server& server : url.servers) {
    const char* comma = &server == url.servers.data() ? "" : ",";
    settings["host"] += comma + server.host;
    settings["port"] += comma + (server.port.empty() ? "5432" : server.port);
  }
  for (const auto& [name, value] : url.parameters) {
    if (name == "ssl" && value != "false") settings.emplace("sslmode", "verify-full");
    if (name == "targetServerType") settings["target_session_attrs"] = SessionAttributesFor(value);
    const auto known = KnownParameters().find(name);
    if (known != KnownParameters().end() && !known->second.empty()) settings[known->second] = value;
  }
  // libpq would ask OpenSSL, which does not know where this machine keeps its authorities.
  if (const auto root = settings.find("sslrootcert"); root != settings.end() && root->second == "system") {
    if (settings.try_emplace("sslmode", "verify-full").first->second == "verify-full") {
      root->second = SystemAuthoritiesFile();  // With a weaker mode it stays, and libpq refuses it.
    }
  }
  return settings;
}

constexpr std::string_view kPassingRefusals[] = {
    // A server that is away, starting, stopping or full.
    "timeout expired", "Connection refused", "closed the connection", "terminating connection", "database system is",
    "too many", "connection slots",
    // During a failover no server is of the targetServerType.
    "session is read-only", "session is not read-only", "hot standby mode",
    // PgBouncer, when it is full or its server is away.
    "no more connections allowed", "cannot connect to server", "server_login_retry", "client_login_timeout",
    "query_wait_timeout"};

std::string FirstLine(std::string_view text) { return Sample(TrimBlanks(text.substr(0, text.find('\n'))), 400); }

// By SQLSTATE. What passes is a lost connection (08), a server that is now a standby (25006), a transaction that was
// ended for idling (25P03), for its length (25P04) or for a conflict (40), a lack of resources (53), an object or a
// lock that is in use (55006, 55P03), a shutdown or a timeout (57), a failure of the server's system (58) and a
// snapshot that is too old (72).
Fault FaultOf(std::string_view state) {
  for (const std::string_view passing :
       {"08", "25006", "25P03", "25P04", "40", "53", "55006", "55P03", "57", "58", "72"}) {
    if (state.empty() || state.starts_with(passing)) return Fault::kTransient;
  }
  return state.starts_with("22") || state.starts_with("23") ? Fault::kData : Fault::kEnvironment;
}

Error Failure(const PGresult* result, const std::string& address) {
  const auto field = [&](int code) -> std::string_view {
    const char* text = PQresultErrorField(result, code);
    return text != nullptr ? text : "";
  };
  const std::string_view state = field(PG_DIAG_SQLSTATE);
  std::string text = FirstLine(state.empty() ? PQresultErrorMessage(result) : field(PG_DIAG_MESSAGE_PRIMARY));
  for (const int code : {PG_DIAG_MESSAGE_DETAIL, PG_DIAG_CONTEXT}) {
    if (!field(code).empty()) text += "; " + FirstLine(field(code));
  }
  return Error(FaultOf(state), fmt::format("PostgreSQL at {}: {}", address, text),
               state == "42P10" ? "give the table in the database the PRIMARY KEY that it has here" : "")
      .About(ErrorCode::kOther, std::string(state));
}

TextRows RowsIn(PGresult* result) {
  TextRows rows(PQnfields(result));
  for (int row = 0; row < PQntuples(result); ++row) {
    for (int column = 0; column < PQnfields(result); ++column) {
      if (PQgetisnull(result, row, column) != 0) {
        rows.AddNull();
      } else {
        rows.Add({PQgetvalue(result, row, column), static_cast<size_t>(PQgetlength(result, row, column))});
      }
    }
  }
  rows.changed_rows = ParseInteger<int64_t>(PQcmdTuples(result)).value_or(0);
  return rows;
}

}  // namespace

std::vector<std::string> UnusedParameters(const JdbcUrl& url) {
  std::vector<std::string> unused;
  for (const auto& [name, value] : url.parameters) {
    if (std::ranges::count(kRefusedParameters, name) > 0) {
      throw BadOption(
          "url", Error(Fault::kUnsupported, fmt::format("the parameter '{}' in option 'url' is not supported", name),
                       "write the servers and the database as jdbc:postgresql://HOST:PORT/DATABASE"));
    }
    if (name == "targetServerType") SessionAttributesFor(value);
    if (!KnownParameters().contains(name)) unused.push_back(name);
  }
  return unused;
}

Connection::Connection(const JdbcUrl& url, const TimeZone& zone, TaskLease lease, Purpose purpose)
    : address_(url.ToString()), lease_(std::move(lease)) {
  OptionMap settings = SettingsFor(url);
  if (purpose == Purpose::kReplication) settings["replication"] = "database";
  std::vector<const char*> names;
  std::vector<const char*> values;
  for (const auto& [name, value] : settings) {
    names.push_back(name.c_str());
    values.push_back(value.c_str());
  }
  names.push_back(nullptr);
  values.push_back(nullptr);
  connection_.reset(PQconnectdbParams(names.data(), values.data(), 0));
  if (PQstatus(connection_.get()) != CONNECTION_OK) ThrowRefused(names.data(), values.data());
  PQsetNoticeProcessor(
      connection_.get(), [](void*, const char* notice) { log::Debug("postgres: {}", FirstLine(notice)); }, nullptr);
  // A stream of changes is outside any transaction, and passes through no pooler.
  settings_ = fmt::format(
      "SET {0} TimeZone = {1}; SET {0} DateStyle = ISO; SET {0} IntervalStyle TO DEFAULT; "
      "SET {0} bytea_output = hex; SET {0} extra_float_digits = 3; SET {0} search_path TO DEFAULT",
      purpose == Purpose::kReplication ? "SESSION" : "LOCAL", Literal(ServerNameOf(zone)));
  if (purpose == Purpose::kReplication) Query(settings_);
  if (const auto schema = url.parameters.find("currentSchema"); schema != url.parameters.end()) {
    settings_ += fmt::format("; SELECT pg_catalog.set_config('search_path', {}, true)", Literal(schema->second));
  }
}

std::string Connection::Literal(std::string_view text) const {
  const std::unique_ptr<char, decltype(&PQfreemem)> literal(
      PQescapeLiteral(connection_.get(), text.data(), text.size()), PQfreemem);
  if (literal == nullptr) throw Error(Fault::kQuery, fmt::format("'{}' is not UTF-8", Sample(text)));
  return literal.get();
}

void Connection::SearchAlso(const std::string& quoted_schema) {
  settings_ += fmt::format(
      "; SELECT pg_catalog.set_config('search_path', "
      "pg_catalog.concat_ws(',', nullif(pg_catalog.current_setting('search_path'), ''), {}), true)",
      Literal(quoted_schema));
}

std::string Connection::Identifier(std::string_view name) const {
  return fmt::format("\"{}\"", absl::StrReplaceAll(name, {{"\"", "\"\""}}));
}

void Connection::Begin(std::string_view modes) { Query(fmt::format("BEGIN {}; {}", modes, settings_)); }

TextRows Connection::Query(const std::string& sql) {
  if (PQsendQuery(connection_.get(), sql.c_str()) == 0) ThrowLost();
  return Finish();
}

// libpq gives no code for a failed connection. A server that is up, and not busy, has refused it for good.
void Connection::ThrowRefused(const char* const* names, const char* const* values) const {
  const std::string text = PQerrorMessage(connection_.get());
  const size_t fatal = text.find("FATAL:");
  const std::string reason = FirstLine(fatal == std::string::npos ? text : text.substr(fatal + std::strlen("FATAL:")));
  const auto says = [&](std::string_view words) { return text.find(words) != std::string::npos; };
  const bool is_passing = std::ranges::any_of(kPassingRefusals, says);
  if (is_passing || PQpingParams(names, values, 0) != PQPING_OK) {
    throw Error(Fault::kTransient, fmt::format("cannot reach PostgreSQL at {}: {}", address_, reason),
                "check option 'url', and that the server runs");
  }
  throw Error(Fault::kEnvironment, fmt::format("PostgreSQL at {} refused the login: {}", address_, reason),
              "check the options 'url', 'username' and 'password'");
}

void Connection::ThrowLost() const {
  throw Error(Fault::kTransient, fmt::format("lost the connection to PostgreSQL at {}: {}", address_,
                                             FirstLine(PQerrorMessage(connection_.get()))));
}

TextRows Connection::Execute(const std::string& sql, std::span<const std::string> parameters) {
  std::vector<const char*> values;
  for (const std::string& parameter : parameters) values.push_back(parameter.c_str());
  if (PQsendQueryParams(connection_.get(), sql.c_str(), static_cast<int>(values.size()), nullptr, values.data(),
                        nullptr, nullptr, 0) == 0) {
    ThrowLost();
  }
  return Finish();
}

void Connection::SendCopyRows(std::string_view rows) {
  constexpr size_t kPiece = 64 << 10;
  for (size_t at = 0; at < rows.size(); at += kPiece) {
    const std::string_view piece = rows.substr(at, kPiece);
    if (PQputCopyData(connection_.get(), piece.data(), static_cast<int>(piece.size())) != 1) ThrowLost();
  }
}

void Connection::EndCopy() {
  if (PQputCopyEnd(connection_.get(), nullptr) != 1) ThrowLost();
  Finish();
}

std::optional<std::string_view> Connection::NextMessage() {
  for (;;) {
    char* message = nullptr;
    const int size = PQgetCopyData(connection_.get(), &message, /*async=*/1);
    message_.reset(message);
    if (size > 0) return std::string_view(message, size);
    if (size < 0) {
      Finish();
      ThrowLost();
    }
    // The server sends each message by itself, and waking for one costs more than decoding it.
    if (pollfd watched{.fd = PQsocket(connection_.get()), .events = POLLIN}; poll(&watched, 1, 0) == 0) {
      Pause(kTimeToGatherMessages);
    }
    if (!AwaitInput()) return std::nullopt;
  }
}

void Connection::SendMessage(std::string_view message) {
  SendCopyRows(message);
  if (PQflush(connection_.get()) != 0) ThrowLost();
}

bool Connection::AwaitInput() {
  pollfd watched{.fd = PQsocket(connection_.get()), .events = POLLIN};
  if (poll(&watched, 1, kBetweenLooksAtLease) == 0) return false;
  if (PQconsumeInput(connection_.get()) == 0) ThrowLost();
  return true;
}

Connection::Result Connection::NextResult() {
  while (PQisBusy(connection_.get()) != 0) {
    if (AwaitInput() || lease_.IsHeld()) continue;
    throw Error(Fault::kTransient, fmt::format("gave up waiting for PostgreSQL at {}", address_),
                "look for a long transaction, or one that holds a lock on the table");
  }
  return {PQgetResult(connection_.get()), PQclear};
}

TextRows Connection::Finish() {
  TextRows last;
  for (Result next = NextResult(); next != nullptr; next = NextResult()) {
    const ExecStatusType status = PQresultStatus(next.get());
    if (status == PGRES_COPY_IN || status == PGRES_COPY_OUT || status == PGRES_COPY_BOTH) break;
    if (status == PGRES_FATAL_ERROR) {
      const Error failure = Failure(next.get(), address_);
      if (failure.fault() != Fault::kTransient) NextResult();  // Its end leaves the connection ready for another.
      throw failure;
    }
    last = RowsIn(next.get());
  }
  return last;
}

std::unique_ptr<Session> OpenSession(const JdbcUrl& url, const TaskLease& lease) {
  return std::make_unique<Connection>(url, TimeZone(), lease);
}

}  // namespace millrace::connectors::jdbc::postgres
