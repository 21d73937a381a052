#include "planner/catalog/catalog.h"

#include <fmt/format.h>

#include <utility>

#include "planner/diagnostics.h"

namespace millrace::planner {
namespace {

template <typename Map>
std::vector<std::string> KeysOf(const Map& map, std::vector<std::string> keys = {}) {
  for (const auto& entry : map) keys.push_back(entry.first);
  return keys;
}

template <typename Map>
auto& GetNamed(Map& map, std::string_view what, const std::string& name, SourceSpan where) {
  const auto found = map.find(name);
  if (found == map.end()) {
    RejectUnknown(where, name, fmt::format("unknown {} '{}'", what, Sample(name)), SuggestName(name, KeysOf(map)));
  }
  return found->second;
}

}  // namespace

std::string ObjectName::ToString() const { return fmt::format("{}.{}.{}", parent.catalog, parent.database, name); }

std::string ObjectName::ToSql() const {
  return QuoteIdentifier(parent.catalog) + "." + QuoteIdentifier(parent.database) + "." + QuoteIdentifier(name);
}

std::string ObjectName::Brief() const {
  if (parent == DatabaseName()) return name;
  return parent.catalog == DatabaseName().catalog ? parent.database + "." + name : ToString();
}

Catalog::Catalog() {
  Databases& databases = catalogs[current.catalog];
  databases.info.options["type"] = "generic_in_memory";
  databases.by_name[databases.initial = current.database];
}

DatabaseName Catalog::QualifyDatabase(const ast::Path& path) const {
  if (path.parts.empty()) return current;
  if (path.parts.size() > 2) Reject(path.span(), "the name of a database has at most two parts: catalog.database");
  return {path.parts.size() == 2 ? path.parts[0].text : current.catalog, path.parts.back().text};
}

ObjectName Catalog::Qualify(const ast::Path& path, const DatabaseName& home) {
  const size_t count = path.parts.size();
  if (count > 3) Reject(path.span(), "the name of a table has at most three parts: catalog.database.table");
  return {{count == 3 ? path.parts[0].text : home.catalog, count >= 2 ? path.parts[count - 2].text : home.database},
          path.parts.back().text};
}

Databases& Catalog::GetCatalog(const std::string& name, SourceSpan where) {
  return GetNamed(catalogs, "catalog", name, where);
}

const Database* Catalog::FindDatabase(const DatabaseName& name) const {
  const auto catalog = catalogs.find(name.catalog);
  if (catalog == catalogs.end()) return nullptr;
  const auto database = catalog->second.by_name.find(name.database);
  return database == catalog->second.by_name.end() ? nullptr : &database->second;
}

const Database& Catalog::GetDatabase(const DatabaseName& name, SourceSpan where) const {
  return GetNamed(GetNamed(catalogs, "catalog", name.catalog, where).by_name, "database", name.database, where);
}

Database& Catalog::GetDatabase(const DatabaseName& name, SourceSpan where) {
  return GetNamed(GetCatalog(name.catalog, where).by_name, "database", name.database, where);
}

EntryPtr Catalog::Find(const ObjectName& name) const {
  const Database* database = FindDatabase(name.parent);
  if (database == nullptr) return nullptr;
  for (const auto* entries : {&database->temporary, &database->permanent}) {
    if (const auto found = entries->find(name.name); found != entries->end()) return found->second;
  }
  return nullptr;
}

EntryPtr Catalog::Get(const ast::Path& path, const DatabaseName& home) const {
  const ObjectName name = Qualify(path, home);
  if (EntryPtr entry = Find(name)) return entry;
  const Database& database = GetDatabase(name.parent, path.span());
  std::string hint = SuggestName(name.name, KeysOf(database.permanent, KeysOf(database.temporary)));
  RejectUnknown(path.span(), name.name, fmt::format("unknown table or view '{}'", Sample(path.ToString())),
                hint.empty() ? "SHOW TABLES lists them" : std::move(hint));
}

void Catalog::Put(CatalogEntry entry, SourceSpan where) {
  EntryPtr& place = GetDatabase(entry.name.parent, where).Entries(entry.temporary)[entry.name.name];
  place = std::make_shared<const CatalogEntry>(std::move(entry));
}

void AddOptions(const std::vector<ast::Option>& options, OptionMap& to) {
  for (const ast::Option& option : options) to[option.key.text] = option.value;
}

}  // namespace millrace::planner
