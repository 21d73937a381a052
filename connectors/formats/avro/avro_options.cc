#include "connectors/formats/avro/avro_options.h"

#include <fmt/format.h>

#include <algorithm>

#include "connectors/formats/avro/resolution.h"
#include "connectors/security/secrets.h"
#include "core/error.h"
#include "functions/base64.h"
#include "io/url_parser.h"

namespace millrace::connectors {
namespace {

// The schema that an option gives, checked against the columns. Null if it is not set.
std::shared_ptr<const avro::Schema> ReadSchema(Options& options, const std::string& key,
                                               std::span<const Field> columns) {
  const std::optional<std::string> text = options.Text(key);
  if (!text) return nullptr;
  try {
    auto schema = std::make_shared<const avro::Schema>(avro::Schema::Parse(*text));
    if (options.role() == Role::kSource) {
      ResolveForReading(*schema, nullptr, columns);
    } else {
      ResolveForWriting(*schema, columns);
    }
    return schema;
  } catch (const Error& error) {
    throw BadOption(key, Error(Fault::kQuery, fmt::format("option '{}': {}", key, error.what())));
  }
}

// An option of the registry's client, which has an older name and may also stand among its `properties`.
class ClientOptions {
 public:
  ClientOptions(Options& options, const std::string& prefix)
      : options_(options), prefix_(prefix), properties_(options.WithPrefix(prefix + "properties.")) {
    options.AllowSecrets(prefix + "properties");
    for (const std::string& pair : SplitList(options.Text(prefix + "properties").value_or(""), ',')) {
      const size_t colon = std::min(pair.find(':'), pair.size() - 1);
      std::string value = pair.substr(colon + 1);
      // Flink wants quotes around a value with a colon, such as a URL.
      const bool is_quoted = value.size() >= 2 && (value[0] == '\'' || value[0] == '"') && value.back() == value[0];
      listed_[pair.substr(0, colon)] = is_quoted ? value.substr(1, value.size() - 2) : value;
    }
  }

  std::optional<std::string> Text(const std::string& name) {
    std::string property = name;
    std::replace(property.begin(), property.end(), '-', '.');
    std::optional<std::string> value;
    for (const std::string& spelling : {"schema.registry." + property, property}) {
      if (properties_.erase(spelling) > 0) value = Read(name, prefix_ + "properties." + spelling);
      if (const auto found = listed_.extract(spelling)) value = found.mapped();
    }
    for (const std::string& key : {prefix_ + "schema-registry." + name, prefix_ + name}) {
      if (const std::optional<std::string> given = Read(name, key)) value = given;
    }
    return value;
  }

  std::string FileToRead(const std::string& name) {
    const std::string path = Text(name).value_or("");
    CheckFileToRead(prefix_ + name, path);
    return path;
  }

  void WarnOfTheRest() {
    const auto warn = [&](const std::string& key, const std::string& name) {
      options_.Warn(key, fmt::format("the property '{}' of the schema registry has no effect", Sample(name)));
    };
    for (const auto& [name, value] : properties_) warn(prefix_ + "properties." + name, name);
    for (const auto& [name, value] : listed_) warn(prefix_ + "properties", name);
  }

 private:
  // `key` is one spelling of the option `name`.
  std::optional<std::string> Read(std::string_view name, const std::string& key) {
    if (name == "url" || name.starts_with("basic") || name.starts_with("bearer") || name.starts_with("ssl.")) {
      options_.AllowSecrets(key);
    }
    return options_.Text(key);
  }

  Options& options_;
  const std::string prefix_;
  OptionMap properties_;  // The options `properties.*`.
  OptionMap listed_;      // The items of the option `properties`.
};

std::string BasicAuthorization(std::string_view user_and_password) {
  return "Basic " + functions::Base64Of(user_and_password);
}

void ReadUrls(const std::string& key, const std::string& text, RegistryOptions& registry) {
  for (std::string url : SplitList(text, ',')) {
    if (!url.starts_with("http://") && !url.starts_with("https://") && !MentionsSecret(url)) {
      RejectOption(key, "must begin with http:// or https://");
    }
    if (const std::optional<ParsedUrl> parsed = ParseUrl(url)) {
      if (parsed->user_info) registry.authorization = BasicAuthorization(*parsed->user_info);
      url = parsed->without_user;
    } else if (!MentionsSecret(url)) {
      RejectOption(key, "is not a valid URL", "write it as http://HOST:PORT or https://USER:PASSWORD@HOST:PORT");
    } else if (const size_t at = url.rfind('@'); at != std::string::npos) {
      url.erase(0, at + 1);  // This URL is only shown. It is parsed again with the secret in place.
    }
    while (url.ends_with('/')) url.pop_back();
    registry.urls.push_back(std::move(url));
  }
  if (registry.urls.empty()) RejectMissingOption(key, "give the address of the schema registry");
}

TokenEndpoint ReadTokenEndpoint(ClientOptions& client, const std::string& prefix, const TlsStores& tls) {
  const auto required = [&](const std::string& name) {
    const std::optional<std::string> value = client.Text(name);
    if (!value) RejectMissingOption(prefix + "properties." + name, {}, "is required for a login with OAUTHBEARER");
    return *value;
  };
  TokenEndpoint endpoint{.url = required("bearer.auth.issuer.endpoint.url"), .tls = tls};
  CheckTokenUrl(prefix + "properties.bearer.auth.issuer.endpoint.url", endpoint.url);
  if (endpoint.is_file()) return endpoint;
  endpoint.client_id = required("bearer.auth.client.id");
  endpoint.client_secret = required("bearer.auth.client.secret");
  endpoint.scope = client.Text("bearer.auth.scope").value_or("");
  return endpoint;
}

// An option whose value goes into an HTTP header.
std::optional<std::string> HeaderText(ClientOptions& client, const std::string& prefix, const std::string& name) {
  std::optional<std::string> text = client.Text(name);
  if (text && text->find_first_of("\r\n") != std::string::npos) RejectOption(prefix + name, "has line breaks");
  return text;
}

// Requires that the stores have been read.
void ReadLogin(ClientOptions& client, const std::string& prefix, RegistryOptions& registry) {
  const std::string basic = client.Text("basic-auth.credentials-source").value_or("USER_INFO");
  if (basic != "USER_INFO" && basic != "URL") {
    RefuseValue(prefix + "basic-auth.credentials-source", basic, "use 'USER_INFO' or 'URL'");
  }
  const std::string bearer = client.Text("bearer-auth.credentials-source").value_or("STATIC_TOKEN");
  if (bearer == "OAUTHBEARER") {
    registry.token_endpoint = ReadTokenEndpoint(client, prefix, registry.tls);
  } else if (bearer != "STATIC_TOKEN") {
    RefuseValue(prefix + "bearer-auth.credentials-source", bearer, "use 'STATIC_TOKEN' or 'OAUTHBEARER'");
  }
  if (const auto user = client.Text("basic-auth.user-info")) registry.authorization = BasicAuthorization(*user);
  if (const auto token = HeaderText(client, prefix, "bearer-auth.token")) registry.authorization = "Bearer " + *token;
  if (const auto cluster = HeaderText(client, prefix, "bearer.auth.logical.cluster")) {
    registry.headers["target-sr-cluster"] = *cluster;
  }
  if (const auto pool = HeaderText(client, prefix, "bearer.auth.identity.pool.id")) {
    registry.headers["Confluent-Identity-Pool-Id"] = *pool;
  }
}

TlsStore ReadStore(ClientOptions& client, const std::string& store) {
  client.Text(store + ".type");  // The file's content tells it.
  return {.path = client.FileToRead(store + ".location"), .password = client.Text(store + ".password").value_or("")};
}

}  // namespace

AvroOptions ReadAvroOptions(Options& options, const Format& format) {
  const std::string& prefix = format.prefix;
  AvroOptions avro;
  avro.json_encoding = options.Choice(prefix + "encoding", {"binary", "json"}) == "json";
  avro.codec = options.Choice(prefix + "codec", {"snappy", "null", "deflate", "bzip2", "xz", "zstandard"});
  const bool legacy_timestamps = options.Bool(prefix + "timestamp_mapping.legacy", true);
  avro.schema = ReadSchema(options, prefix + "schema", format.columns);
  if (!avro.schema) avro.schema = std::make_shared<avro::Schema>(avro::Schema::Of(format.columns, legacy_timestamps));
  return avro;
}

ConfluentOptions ReadConfluentOptions(Options& options, const Format& format, std::span<const Field> records,
                                      bool in_union) {
  const std::string& prefix = format.prefix;
  ClientOptions client(options, prefix);
  ConfluentOptions confluent;
  ReadUrls(prefix + "url", client.Text("url").value_or(""), confluent.registry);
  confluent.registry.tls = {.trust = ReadStore(client, "ssl.truststore"), .key = ReadStore(client, "ssl.keystore")};
  ReadLogin(client, prefix, confluent.registry);
  confluent.registry.retry_time = options.Duration(prefix + "retry-timeout").value_or(5min);
  confluent.registry.lease = options.lease();
  confluent.subject = client.Text("subject").value_or(format.default_subject);
  if (confluent.subject.empty() && options.role() == Role::kSink) options.Required(prefix + "subject");
  confluent.registers = Lowercase(client.Text("auto.register.schemas").value_or("true")) != "false";
  confluent.schema = ReadSchema(options, prefix + "schema", records);
  if (!confluent.schema && options.role() == Role::kSink) {
    avro::Schema record = avro::Schema::Of(records, true);
    confluent.schema = std::make_shared<avro::Schema>(
        in_union ? avro::Schema::Parse(fmt::format(R"(["null",{}])", record.text())) : std::move(record));
  }
  options.Ignore(Role::kSource, prefix + "time-mapping.as-number", "an INT or BIGINT column always reads the number");
  client.WarnOfTheRest();
  return confluent;
}

}  // namespace millrace::connectors
