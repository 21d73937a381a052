#include "connectors/jdbc/jdbc_table.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include "connectors/jdbc/database.h"
#include "connectors/security/secrets.h"
#include "connectors/support/fields.h"
#include "core/error.h"
#include "core/text/number_text.h"
#include "io/confinement.h"
#include "io/url.h"
#include "io/url_parser.h"

namespace millrace::connectors {
namespace {

[[noreturn]] void RejectUrl() {
  RejectOption("url", "is not a JDBC URL", "write it as jdbc:postgresql://HOST:PORT/DATABASE, or with jdbc:mysql");
}

// CheckFileToRead would put off a path that looks like a secret's name, as any may once its %XX are decoded.
void CheckFileInUrl(const std::string& path) try {
  CheckAllowed(path, PathUse::kRead, "the file that option 'url' names");
} catch (const Error& error) {
  throw BadOption("url", error);
}

void ReadRanges(const TableDefinition& definition, Options& options, JdbcTable& table) {
  constexpr int64_t kMostRanges = 100'000;
  const std::optional<std::string> column = options.Text("scan.partition.column");
  const std::optional<int64_t> count = options.Int("scan.partition.num", 1, kMostRanges);
  const std::optional<int64_t> lower = options.Int("scan.partition.lower-bound");
  const std::optional<int64_t> upper = options.Int("scan.partition.upper-bound", lower.value_or(INT64_MIN));
  if (!column && !count && !lower && !upper) return;
  if (!column || !count || !lower || !upper) {
    RejectOption("scan.partition.column", "goes together with '.num', '.lower-bound' and '.upper-bound'");
  }
  if (const auto position = FindField(definition.columns, *column);
      position && !definition.columns[*position].type.IsNumeric()) {
    RefuseValue("scan.partition.column", *column, "name a numeric column");
  }
  table.ranges = {*column, *count, *lower, *upper};
}

void ReadCache(Options& options, JdbcTable& table) {
  LookupCacheOptions cache{.most_rows = options.Int("lookup.partial-cache.max-rows", 0),
                           .after_write = options.Duration("lookup.partial-cache.expire-after-write"),
                           .after_access = options.Duration("lookup.partial-cache.expire-after-access"),
                           .keeps_misses = options.Bool("lookup.partial-cache.cache-missing-key", true)};
  const LookupCacheOptions old{.most_rows = options.Int("lookup.cache.max-rows"),
                               .after_write = options.Duration("lookup.cache.ttl"),
                               .keeps_misses = options.Bool("lookup.cache.caching-missing-key", true)};
  if (old.most_rows.has_value() != old.after_write.has_value()) {
    RejectOption("lookup.cache.max-rows", "and 'lookup.cache.ttl' must be set together");
  }
  const std::string_view kind = options.Choice("lookup.cache", {"NONE", "PARTIAL", "FULL"});
  if (kind == "FULL") RefuseValue("lookup.cache", kind, "use 'PARTIAL'");
  if (kind == "PARTIAL" && !cache.most_rows && !cache.after_write && !cache.after_access) {
    RejectOption("lookup.cache", "needs a bound",
                 "set 'lookup.partial-cache.max-rows', '.expire-after-write' or '.expire-after-access'");
  }
  if (old.most_rows > 0 && old.after_write > 0ms) table.cache = old;
  if (kind == "PARTIAL") table.cache = cache;
}

void CheckColumn(const Field& column) {
  const Type& value = column.type.kind() == TypeKind::kArray ? column.type.child(0) : column.type;
  if (!value.IsNested() && !value.IsInterval() && !value.IsVariant() && !value.IsBitmap()) return;
  throw Error(Fault::kUnsupported,
              fmt::format("the jdbc connector does not support column {} of type {}", QuoteIdentifier(column.name),
                          column.type.ToString()),
              "use simple values and arrays of them; a STRING can stand for a json column");
}

}  // namespace

// With its two schemes and its list of servers, it is a URL only in its parts.
JdbcUrl JdbcUrl::Parse(std::string_view text) {
  JdbcUrl url;
  std::string servers, query;
  if (!RE2::FullMatch(std::string(text), R"(jdbc:(\w+):(?://([^/?]*)/?)?([^?]*)\??(.*))", &url.scheme, &servers,
                      &url.database, &query)) {
    RejectUrl();
  }
  jdbc::DialectOf(url);
  url.database = PercentDecoded(url.database);
  for (const std::string& address : SplitList(servers.empty() ? "localhost" : servers, ',')) {
    const std::optional<ParsedUrl> server = ParseHostAndPort(address);
    // libpq would take a host that begins with / or @ for a socket of this machine, and one with a comma for two.
    if (!server || !RE2::FullMatch(server->host, R"([\w.:-]+)")) RejectUrl();
    url.servers.push_back({server->host, server->port});
  }
  url.parameters = ParseQuery(TrimBlanks(query));
  return url;
}

void JdbcUrl::CheckFiles() const {
  for (const auto& [name, path] : parameters) {
    const bool names_file =
        name == "sslcert" || name == "sslkey" || name == "serverSslCert" || (name == "sslrootcert" && path != "system");
    if (names_file && !path.empty()) CheckFileInUrl(path);
  }
}

JdbcUrl ReadJdbcUrl(Options& options, const std::string& key, const std::string& user_key,
                    const std::string& password_key) {
  for (const std::string& each : {key, user_key, password_key}) options.AllowSecrets(each);
  const std::string text = options.Required(key);
  const std::optional<std::string> user = options.Text(user_key);
  const std::optional<std::string> password = options.Text(password_key);
  if (password && !user) RejectOption(password_key, fmt::format("needs a '{}'", user_key));
  if (MentionsSecret(text)) return {};  // The task parses the value again, with the secret in place.
  JdbcUrl url = JdbcUrl::Parse(text);
  url.CheckFiles();
  if (user) url.parameters["user"] = *user;
  if (password) url.parameters["password"] = *password;
  for (const std::string& name : jdbc::DialectOf(url).unused_parameters(url)) {
    options.Warn(key, fmt::format("the parameter '{}' in option '{}' has no effect", Sample(name), key));
  }
  return url;
}

std::string JdbcUrl::ToString() const {
  std::string text;
  for (const auto& [host, port] : servers) text += (text.empty() ? "" : ",") + host + (port.empty() ? "" : ":") + port;
  return text + "/" + database;
}

JdbcTable JdbcTable::Read(const TableDefinition& definition, Options& options) {
  JdbcTable table;
  table.url = ReadJdbcUrl(options, "url");
  table.name = options.Required("table-name");
  table.has_key = !definition.primary_key.empty();
  for (const Field& column : definition.columns) CheckColumn(column);
  table.reconnect_time = options.Duration("connection.max-retry-timeout").value_or(1min);
  ReadRanges(definition, options, table);
  ReadCache(options, table);
  table.lookup_retries = options.Int("lookup.max-retries", 0).value_or(3);
  table.flush_rows = options.Int("sink.buffer-flush.max-rows", 0).value_or(100);
  table.flush_interval = options.Duration("sink.buffer-flush.interval").value_or(1s);
  table.sink_retries = options.Int("sink.max-retries", 0).value_or(3);
  options.Text("driver");  // The URL names the dialect too.
  options.Refuse(options.role(), "compatible-mode", "it is for OceanBase");
  options.Ignore(Role::kSource, "scan.fetch-size", "rows are fetched a batch at a time");
  options.Ignore(Role::kSource, "scan.auto-commit", "a scan always streams its rows");
  if (options.Choice("filter.handling.policy", {"always", "never"}) == "always") {
    for (const Field& column : definition.columns) table.filter_columns.push_back(column.name);
  }
  return table;
}

}  // namespace millrace::connectors
