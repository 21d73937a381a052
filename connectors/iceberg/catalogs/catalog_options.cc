#include "connectors/iceberg/catalogs/catalog_options.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include "connectors/security/secrets.h"
#include "io/storage.h"

namespace millrace::connectors::iceberg {
namespace {

constexpr std::string_view kCatalogKeys[] = {"catalog-type",
                                             "catalog-impl",
                                             "uri",
                                             "warehouse",
                                             "base-namespace",
                                             "prefix",
                                             "token",
                                             "credential",
                                             "oauth2-server-uri",
                                             "scope",
                                             "io-impl",
                                             "cache-enabled",
                                             "clients",
                                             "hadoop-conf-dir",
                                             "hive-conf-dir",
                                             "token-refresh-enabled",
                                             "token-exchange-enabled",
                                             "init-catalog-tables"};
constexpr std::string_view kCatalogPrefixes[] = {"s3.",    "client.",      "rest.", "header.", "jdbc.",
                                                 "cache.", "http-client.", "fs.",   "hadoop."};
// These would put files somewhere else than was asked, or leave them unprotected.
constexpr const char* kRefusedKeys =
    R"(s3\.sse\..*|.*s3a\..*encryption.*|s3\.acl|s3\.access-points\..*|client\.(assume-role\..*|factory)|audience|resource)";

CatalogOptions::Kind ReadKind(Options& options) {
  using enum CatalogOptions::Kind;
  const std::optional<std::string> implementation = options.Text("catalog-impl");
  const std::string key = implementation ? "catalog-impl" : "catalog-type";
  const std::string given = options.Text(key).value_or("hive");
  const std::string name = Lowercase(given.substr(given.rfind('.') + 1));
  if (name == "rest" || name == "restcatalog") return kRest;
  if (name == "hadoop" || name == "hadoopcatalog") return kHadoop;
  if (name == "jdbc" || name == "jdbccatalog") return kJdbc;
  const char* other_way = name.starts_with("glue")
                              ? "Glue serves it at https://glue.REGION.amazonaws.com/iceberg, with 'rest.sigv4-enabled'"
                          : name.starts_with("nessie") ? "Nessie serves it under /iceberg"
                          : name.starts_with("hive")
                              ? "the Hive Metastore serves it from version 4.1 on, and Gravitino for older ones"
                              : "the others are 'hadoop' and 'jdbc'";
  RefuseValue(key, given, fmt::format("use 'catalog-type' = 'rest': {}", other_way));
}

}  // namespace

bool CatalogOptions::IsKey(std::string_view key) {
  return std::ranges::count(kCatalogKeys, key) > 0 ||
         std::ranges::any_of(kCatalogPrefixes, [&](std::string_view prefix) { return key.starts_with(prefix); });
}

CatalogOptions CatalogOptions::Read(const std::string& name, Options& options) {
  CatalogOptions catalog{.name = name, .kind = ReadKind(options)};
  std::vector<std::string> keys(std::begin(kCatalogKeys), std::end(kCatalogKeys));
  for (const std::string_view prefix : kCatalogPrefixes) {
    for (const auto& [rest, value] : options.WithPrefix(prefix)) keys.push_back(std::string(prefix) + rest);
  }
  for (const std::string& key : keys) {
    if (IsSecretKey(key) || key == "uri" || key == "jdbc.user" || key.starts_with("header.")) options.AllowSecrets(key);
    if (RE2::FullMatch(key, kRefusedKeys))
      options.Refuse(options.role(), key, "set it for the bucket, or for the process");
    if (std::optional<std::string> value = options.Text(key)) catalog.properties[key] = *std::move(value);
  }
  const OptionMap hadoop_names{{"fs.s3a.endpoint", "s3.endpoint"},
                               {"fs.s3a.access.key", "s3.access-key-id"},
                               {"fs.s3a.secret.key", "s3.secret-access-key"},
                               {"fs.s3a.path.style.access", "s3.path-style-access"}};
  for (const auto& [theirs, ours] : hadoop_names) {
    const std::string value = catalog.Get(theirs, catalog.Get("hadoop." + theirs));
    if (!value.empty()) catalog.properties.try_emplace(ours, value);
  }
  catalog.base_namespace = SplitList(catalog.Get("base-namespace"), '.');
  catalog.warehouse = catalog.Get("warehouse");
  if (catalog.kind == Kind::kJdbc) catalog.database = ReadJdbcUrl(options, "uri", "jdbc.user", "jdbc.password");
  if (catalog.kind == Kind::kRest) {
    const std::string uri = options.Required("uri");
    if (!MentionsSecret(uri) && !RE2::FullMatch(uri, R"(https?://[^/?#@\s]+(/[^?#\s]*)?)")) {
      RejectOption("uri", "must be an https:// or http:// URL, with no user name or password in it");
    }
    return catalog;
  }
  const std::string given = options.Required("warehouse");
  try {
    // Others read the paths in a table's metadata, so they keep the scheme that was given.
    const std::string path = StoragePath(given);
    catalog.warehouse = given.starts_with("file:")                           ? "file://" + path
                        : given.starts_with("s3") && path.starts_with("s3:") ? given
                                                                             : path;
  } catch (const Error& error) {
    throw BadOption("warehouse", error);
  }
  while (catalog.warehouse.ends_with('/')) catalog.warehouse.pop_back();
  return catalog;
}

std::string CatalogOptions::Get(std::string_view key, std::string fallback) const {
  const auto found = properties.find(key);
  return found != properties.end() ? found->second : std::move(fallback);
}

}  // namespace millrace::connectors::iceberg
