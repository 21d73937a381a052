#include "jobmanager/gateway/catalog_format.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include "planner/diagnostics.h"
#include "planner/parser/lexer.h"
#include "planner/parser/parser.h"
#include "planner/statements/statements.h"
#include "proto/convert.h"

namespace millrace {
namespace {

namespace ast = planner::ast;
using planner::CatalogEntry;

constexpr size_t kMaxCatalogBytes = 16 << 20;

bool SpellsOutSecret(const std::string& key, std::string value) {
  static const RE2 kName(R"(\$\{secret:[^}]*\})");
  static const RE2 kLogin(R"((?i)(password|secret|token)\s*=\s*["']?[^"'&;\s]|://[^/@:\s]*:[^/@\s]+@)");
  const bool names_one = RE2::GlobalReplace(&value, kName, "") > 0;
  // A JAAS login may hold no secret at all, as with a keytab. A format's `properties` is a list of NAME:VALUE.
  static const RE2 kInJaas(R"((?i)(password|secret\w*|token)\s*=\s*("[^"]|'[^']|[^"';\s]))");
  static const RE2 kInList(R"((?i)\.(password|secret|token|info)\s*:\s*[^,\s])");
  if (key.ends_with("jaas.config")) return RE2::PartialMatch(value, kInJaas);
  if (key.ends_with(".properties") && RE2::PartialMatch(value, kInList)) return true;
  const bool is_about_column = key.starts_with("fields.");
  return RE2::PartialMatch(value, kLogin) || (IsSecretKey(key) && !is_about_column && !names_one && !value.empty());
}

[[noreturn]] void RefuseSecret(std::string_view holder) {
  throw Error(Fault::kQuery, fmt::format("{} holds a secret, and this cluster's catalog is shared and stored", holder),
              "write ${secret:NAME} in its place, or make the table or view TEMPORARY");
}

void Store(const OptionMap& options, google::protobuf::Map<std::string, std::string>& stored) {
  for (const auto& [key, value] : options) {
    if (SpellsOutSecret(key, value)) RefuseSecret(fmt::format("option '{}'", Sample(key)));
    stored[key] = value;
  }
}

void CheckHints(std::string_view sql) {
  for (const planner::Token& token : planner::Tokenize(sql, {0, static_cast<uint32_t>(sql.size())})) {
    const std::vector<planner::Token> hints = planner::Tokenize(sql, token.hints);
    for (size_t i = 0; i + 2 < hints.size(); ++i) {
      if (hints[i + 1].keyword == "=" && SpellsOutSecret(hints[i].text, hints[i + 2].text)) RefuseSecret("a hint");
    }
  }
}

void Store(CatalogEntry entry, pb::StoredCatalog::Entry& stored) {
  stored.set_name(entry.name.name);
  stored.set_is_view(entry.IsView());
  if (entry.comment) stored.set_comment(*entry.comment);
  stored.set_home_catalog(entry.home.catalog);
  stored.set_home_database(entry.home.database);
  std::vector<Field> columns;
  for (const ast::ColumnDefinition& column : entry.schema.columns) columns.push_back({column.name.text, column.type});
  *stored.mutable_columns() = ToProto(columns);
  Store(std::exchange(entry.options, {}), *stored.mutable_options());
  if (entry.IsView()) CheckHints(entry.sql);
  stored.set_sql(entry.IsView() ? entry.sql : ShowCreate(entry));
}

template <typename Message>
void StoreInfo(const planner::NamespaceInfo& info, Message& stored) {
  if (info.comment) stored.set_comment(*info.comment);
  Store(info.options, *stored.mutable_options());
}

template <typename Message>
planner::NamespaceInfo InfoOf(const Message& stored) {
  return {stored.has_comment() ? std::optional(stored.comment()) : std::nullopt,
          {stored.options().begin(), stored.options().end()}};
}

CatalogEntry Load(const pb::StoredCatalog::Entry& stored, const std::string& database) try {
  planner::NamespaceInfo info = InfoOf(stored);
  CatalogEntry entry{.name = {{.database = database}, stored.name()},
                     .comment = std::move(info.comment),
                     .options = std::move(info.options),
                     .home = {stored.home_catalog(), stored.home_database()}};
  const std::vector<Field> columns = FromProto(stored.columns());
  const ast::Statement statement = planner::Parse(stored.sql());
  if (stored.is_view()) {
    entry.query = std::get<ast::QueryPtr>(statement.body);
    entry.sql = stored.sql();
    for (const Field& column : columns) entry.schema.columns.push_back({.name = {column.name}});
  } else {
    const auto& create = std::get<ast::CreateTable>(statement.body);
    entry.schema = create.schema;
    entry.distribution = create.distribution;
    entry.partition_keys = create.partition_keys;
  }
  for (size_t i = 0; i < columns.size(); ++i) entry.schema.columns.at(i).type = columns[i].type;
  return entry;
} catch (...) {
  // The error's position is dropped: it lies in the stored text, which no statement shows.
  throw Error(Fault::kEnvironment,
              fmt::format("the stored form of '{}' cannot be read: {}", Sample(stored.name()), CurrentError().what()));
}

}  // namespace

pb::StoredCatalog ToStored(const planner::Catalog& catalog) {
  pb::StoredCatalog stored;
  StoreInfo(catalog.Info(), stored);
  for (const std::string& database : catalog.ListDatabases()) {
    pb::StoredCatalog::Database& added = *stored.add_databases();
    added.set_name(database);
    StoreInfo(catalog.FindDatabase(database).value(), added);
    for (const std::string& name : catalog.ListTables(database)) {
      Store(planner::ParseEntry({{.database = database}, name}, *catalog.FindTable(database, name)),
            *added.add_entries());
    }
  }
  if (stored.ByteSizeLong() > kMaxCatalogBytes) {
    throw Error(Fault::kEnvironment, fmt::format("the catalog would be over {} MiB", kMaxCatalogBytes >> 20),
                "drop tables and views that are not used");
  }
  // One entry that cannot be read would keep the next job manager from starting.
  pb::StoredCatalog again;
  if (!again.ParseFromString(stored.SerializeAsString())) {
    throw Error(Fault::kQuery, "the catalog cannot store a type that is nested so deeply, or a name that is not UTF-8",
                "make the table or view TEMPORARY");
  }
  FromStored(again);
  return stored;
}

planner::MemoryCatalog FromStored(const pb::StoredCatalog& stored) {
  planner::MemoryCatalog catalog(InfoOf(stored), planner::DatabaseName().database);
  for (const pb::StoredCatalog::Database& database : stored.databases()) {
    catalog.PutDatabase(database.name(), InfoOf(database));
    for (const pb::StoredCatalog::Entry& entry : database.entries()) {
      catalog.PutTable(database.name(), entry.name(), ToCatalogTable(Load(entry, database.name())));
    }
  }
  return catalog;
}

}  // namespace millrace
