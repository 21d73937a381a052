#include "connectors/elasticsearch/search_table.h"

#include <fmt/format.h>

#include <algorithm>

#include "connectors/elasticsearch/index_pattern.h"
#include "connectors/security/secrets.h"
#include "core/hidden_values.h"
#include "functions/base64.h"
#include "io/url.h"
#include "io/url_parser.h"

namespace millrace::connectors::elasticsearch {
namespace {

// The option `format` has a default here, so the format reads a copy of its options that is sure to name it.
Format ReadDocumentFormat(const TableDefinition& table, Options& options) {
  const std::string name = options.Text("format").value_or("json");
  if (Lowercase(name) != "json") RefuseValue("format", name, "a document is written as 'json'");
  OptionMap values{{"format", "json"}};
  for (const auto& [key, value] : options.WithPrefix("json.")) values["json." + key] = value;
  Options nested = options.Nested(values, Role::kSink);
  Format format = ReadFormat(nested, "format", table.columns);
  for (Warning& warning : nested.Finish()) options.Warn(warning.option, std::move(warning.message));
  return format;
}

ChangelogMode ChangesTaken(const TableDefinition& table, const IndexPattern& index) {
  // The clock cannot tell in which index an earlier version of a row lies.
  if (table.primary_key.empty() || index.ReadsClock()) return ChangelogMode::kAppend;
  // Only the old row can tell that, if the index depends on more than the key.
  return index.ReadsOnly(table.primary_key) ? ChangelogMode::kUpsert : ChangelogMode::kRetract;
}

// No message quotes an address, since it may hold a password.
std::vector<std::string> ReadHosts(const TableDefinition& table, Options& options) {
  const std::string list = options.Required("hosts");
  if (MentionsSecret(list)) return {};  // The planner sees only the secret's name.
  const auto written = table.options.find("hosts");
  const bool is_secret = written != table.options.end() && MentionsSecret(written->second);
  std::vector<std::string> hosts;
  for (const std::string& entry : SplitList(list, ';')) {
    const std::optional<ParsedUrl> url = ParseUrl(entry);
    const std::string place = fmt::format("address {}", hosts.size() + 1);
    if (!url || (url->scheme != "http" && url->scheme != "https")) {
      RejectOption("hosts", fmt::format("has no http or https URL as its {}", place),
                   "write 'http://first:9200;http://second:9200'");
    }
    if (url->user_info) {
      RejectOption("hosts", fmt::format("has a login in its {}", place), "give it as 'username' and 'password'");
    }
    if (!url->resource.empty() && url->resource != "/") {
      RejectOption("hosts", fmt::format("has a path in its {}", place), "give it as 'connection.path-prefix'");
    }
    hosts.push_back(url->scheme +
                    entry.substr(url->scheme.size(), entry.size() - url->scheme.size() - url->resource.size()));
    // A secret is hidden as a whole, but errors name one address of it.
    if (is_secret) HideValue(hosts.back(), fmt::format("{} of 'hosts'", place));
  }
  if (hosts.empty()) RejectOption("hosts", "is empty");
  return hosts;
}

std::string ReadAuthorization(Options& options) {
  const std::string username = options.Text("username").value_or("");
  const std::string password = options.Text("password").value_or("");
  if (username.empty() && password.empty()) return "";
  if (username.empty()) RejectMissingOption("username", "", "is required together with 'password'");
  if (password.empty()) RejectMissingOption("password", "", "is required together with 'username'");
  return "Basic " + functions::Base64Of(username + ":" + password);
}

TlsStore ReadTlsStore(Options& options, const std::string& prefix) {
  options.AllowSecrets(prefix);
  return {options.FileToRead(prefix + "location").value_or(""), options.Text(prefix + "password").value_or("")};
}

Access ReadAccess(const TableDefinition& table, Options& options) {
  for (const char* key : {"hosts", "username", "password"}) options.AllowSecrets(key);
  Access access{.hosts = ReadHosts(table, options), .authorization = ReadAuthorization(options)};
  for (const std::string& segment : SplitList(options.Text("connection.path-prefix").value_or(""), '/')) {
    access.path_prefix += "/" + PercentEncoded(PercentDecoded(segment));
  }
  access.tls = {.trust = ReadTlsStore(options, "ssl.truststore."), .key = ReadTlsStore(options, "ssl.keystore.")};
  access.timeout = options.Duration("socket.timeout").value_or(30s);
  if (access.timeout == 0ms) RejectOption("socket.timeout", "must be longer than 0");

  constexpr std::string_view kTrust = "name the server's certificate or its authority in 'ssl.truststore.location'";
  if (options.Bool("allow-insecure")) {
    options.Ignore(Role::kSink, "allow-insecure", fmt::format("certificates are always checked; {}", kTrust));
  }
  options.Refuse(Role::kSink, "ssl.certificate-fingerprint", kTrust);
  options.Ignore(Role::kSink, "connection.timeout", "a connection may take 5 s");
  options.Ignore(Role::kSink, "connection.request-timeout", "each subtask has a connection of its own");
  options.Ignore(Role::kSink, "connection.max-retry-timeout", "'sink.bulk-flush.backoff.*' governs retries");
  return access;
}

FailurePolicy ReadFailurePolicy(Options& options) {
  std::string handler = Lowercase(options.Text("failure-handler").value_or("fail"));
  std::ranges::replace(handler, '_', '-');
  if (handler != "fail" && handler != "ignore" && handler != "retry-rejected") {
    RefuseValue("failure-handler", *options.Text("failure-handler"), "use 'fail', 'ignore' or 'retry-rejected'");
  }
  const std::string_view strategy =
      options.Choice("sink.bulk-flush.backoff.strategy", {"EXPONENTIAL", "CONSTANT", "DISABLED"});
  const int64_t retries = options.Int("sink.bulk-flush.backoff.max-retries", 0).value_or(8);
  return {.most_retries = strategy == "DISABLED" ? 0 : retries,
          .first_pause = options.Duration("sink.bulk-flush.backoff.delay").value_or(50ms),
          .doubles_pause = strategy != "CONSTANT",
          .outwaits_overload = handler == "retry-rejected",
          .drops_bad_documents = handler == "ignore"};
}

// As in Flink, 0 turns a limit off.
void ReadBulkLimits(Options& options, SearchTable& table) {
  const int64_t actions = options.Int("sink.bulk-flush.max-actions", -1).value_or(1000);
  const int64_t bytes = options.Bytes("sink.bulk-flush.max-size").value_or(2 << 20);
  const Millis interval = options.Duration("sink.bulk-flush.interval").value_or(1s);
  table.most_actions = actions > 0 ? actions : SIZE_MAX;
  table.most_bytes = bytes > 0 ? bytes : SIZE_MAX;
  table.longest_wait = interval > 0ms ? interval : kNever;
  constexpr std::string_view kOneRequest = "a subtask fills one request while it waits for the answer to another";
  options.Ignore(Role::kSink, "sink.bulk-flush.max-buffered-actions", kOneRequest);
  options.Ignore(Role::kSink, "sink.bulk-flush.max-in-flight-actions", kOneRequest);
}

void ReadGuarantee(Options& options) {
  constexpr std::string_view kKey = "sink.delivery-guarantee";
  constexpr std::string_view kAlways = "every checkpoint waits for the documents before it";
  const std::string_view guarantee =
      options.Choice(kKey, {"at-least-once", "none", "exactly-once", "AT_LEAST_ONCE", "EXACTLY_ONCE"});
  if (guarantee == "exactly-once" || guarantee == "EXACTLY_ONCE") {
    RejectOption(kKey, "cannot be 'exactly-once', since an index has no transactions",
                 "use 'at-least-once'; with a primary key, a row that is written again changes nothing");
  }
  if (guarantee == "none") options.Ignore(Role::kSink, kKey, kAlways);
  if (!options.Bool("sink.flush-on-checkpoint", true)) options.Ignore(Role::kSink, "sink.flush-on-checkpoint", kAlways);
}

}  // namespace

SearchTable SearchTable::Read(const TableDefinition& definition, Options& options) {
  SearchTable table{.format = ReadDocumentFormat(definition, options),
                    .index = options.Required("index"),
                    .ids = DocumentIds(definition, options.Text("document-id.key-delimiter").value_or("_"))};
  table.accepts = ChangesTaken(definition, IndexPattern(table.index, definition.columns));
  table.access = ReadAccess(definition, options);
  table.failures = ReadFailurePolicy(options);
  ReadBulkLimits(options, table);
  ReadGuarantee(options);
  options.Ignore(Role::kSink, "document-type", "documents have had no types since Elasticsearch 7");
  // Flink can also read such a table, with these options.
  options.WithPrefix("lookup.");
  options.Text("max-retries");
  return table;
}

}  // namespace millrace::connectors::elasticsearch
