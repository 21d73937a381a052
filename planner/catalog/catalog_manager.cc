#include "planner/catalog/catalog_manager.h"

#include <fmt/format.h>

#include <utility>

#include "core/error_codes.h"
#include "planner/catalog/memory_catalog.h"
#include "planner/diagnostics.h"

namespace millrace::planner {
namespace {

Error Unknown(std::string_view kind, const std::string& written, std::string hint, const std::string& last_name) {
  return Error(Fault::kQuery, fmt::format("unknown {} '{}'", kind, Sample(written)), std::move(hint))
      .About(ErrorCode::kUnknownObject, last_name);
}

}  // namespace

CatalogManager::CatalogManager() { SetCatalog(current.catalog, std::make_shared<MemoryCatalog>(MakeDefaultCatalog())); }

DatabaseName CatalogManager::QualifyDatabase(const ast::Path& path) const {
  if (path.parts.empty()) return current;
  if (path.parts.size() > 2) Reject(path.span(), "the name of a database has at most two parts: catalog.database");
  return {path.parts.size() == 2 ? path.parts[0].text : current.catalog, path.parts.back().text};
}

ObjectName CatalogManager::Qualify(const ast::Path& path, const DatabaseName& home) {
  const size_t count = path.parts.size();
  if (count > 3) Reject(path.span(), "the name of a table has at most three parts: catalog.database.table");
  return {{count == 3 ? path.parts[0].text : home.catalog, count >= 2 ? path.parts[count - 2].text : home.database},
          path.parts.back().text};
}

std::vector<std::string> CatalogManager::ListCatalogs() const {
  std::vector<std::string> names;
  names.reserve(contents_.catalogs.size());
  for (const auto& [name, catalog] : contents_.catalogs) names.push_back(name);
  return names;
}

Catalog* CatalogManager::FindCatalog(const std::string& name) const {
  const auto found = contents_.catalogs.find(name);
  return found != contents_.catalogs.end() ? found->second.get() : nullptr;
}

Catalog& CatalogManager::GetCatalog(const std::string& name, SourceSpan where) const {
  if (Catalog* catalog = FindCatalog(name)) return *catalog;
  throw Unknown("catalog", name, SuggestName(name, ListCatalogs()), name).At(where);
}

void CatalogManager::SetCatalog(const std::string& name, std::shared_ptr<Catalog> catalog) {
  if (catalog) {
    contents_.catalogs[name] = std::move(catalog);
  } else {
    contents_.catalogs.erase(name);
  }
  looked_up_.clear();
  DropTemporaryObjectsWithoutDatabase(name);
}

bool CatalogManager::HasDatabase(const DatabaseName& name) const {
  const Catalog* catalog = FindCatalog(name.catalog);
  return catalog != nullptr && catalog->FindDatabase(name.database);
}

Catalog& CatalogManager::RequireDatabase(const DatabaseName& name, SourceSpan where) const {
  Catalog& catalog = GetCatalog(name.catalog, where);
  if (catalog.FindDatabase(name.database)) return catalog;
  throw Unknown("database", name.database, SuggestName(name.database, catalog.ListDatabases()), name.database)
      .At(where);
}

void CatalogManager::DropDatabase(const DatabaseName& name, SourceSpan where) {
  RequireDatabase(name, where).DropDatabase(name.database);
  looked_up_.clear();
  DropTemporaryObjectsWithoutDatabase(name.catalog);
}

void CatalogManager::DropTemporaryObjectsWithoutDatabase(const std::string& catalog) {
  std::erase_if(contents_.temporary, [&](const auto& each) {
    const DatabaseName& database = each.first.parent;
    return database.catalog == catalog && !HasDatabase(database);
  });
}

std::vector<std::string> CatalogManager::ListEntries(const DatabaseName& database, bool views_only) const {
  if (!HasDatabase(database)) return {};
  const Catalog& catalog = *FindCatalog(database.catalog);
  std::vector<std::string> names =
      views_only ? catalog.ListViews(database.database) : catalog.ListTables(database.database);
  for (const auto& [name, entry] : contents_.temporary) {
    if (name.parent == database && (!views_only || entry->IsView())) names.push_back(name.name);
  }
  return names;
}

EntryPtr CatalogManager::Find(const ObjectName& name) const {
  const EntryPtr temporary = Find(name, /*temporary=*/true);
  return temporary ? temporary : Find(name, /*temporary=*/false);
}

EntryPtr CatalogManager::Find(const ObjectName& name, bool temporary) const {
  const std::map<ObjectName, EntryPtr>& known = temporary ? contents_.temporary : looked_up_;
  if (const auto found = known.find(name); found != known.end()) return found->second;
  if (temporary || !HasDatabase(name.parent)) return nullptr;
  const auto table = FindCatalog(name.parent.catalog)->FindTable(name.parent.database, name.name);
  const EntryPtr entry = table ? std::make_shared<const CatalogEntry>(ParseEntry(name, *table)) : nullptr;
  looked_up_[name] = entry;
  return entry;
}

EntryPtr CatalogManager::Get(const ast::Path& path, const DatabaseName& home) const {
  const ObjectName name = Qualify(path, home);
  if (EntryPtr entry = Locating(path.span(), [&] { return Find(name); })) {
    if (std::ranges::count(named_, entry) == 0) named_.push_back(entry);
    return entry;
  }
  RequireDatabase(name.parent, path.span());
  const std::string hint = SuggestName(name.name, ListEntries(name.parent));
  throw Unknown("table or view", path.ToString(), hint.empty() ? "SHOW TABLES lists them" : hint, name.name)
      .At(path.span());
}

void CatalogManager::Put(CatalogEntry entry, SourceSpan where) {
  const ObjectName name = entry.name;
  if (entry.temporary) {
    contents_.temporary[name] = std::make_shared<const CatalogEntry>(std::move(entry));
  } else {
    Catalog& catalog = RequireDatabase(name.parent, where);
    Locating(where, [&] { catalog.PutTable(name.parent.database, name.name, ToCatalogTable(entry)); });
    looked_up_.erase(name);
  }
}

void CatalogManager::Alter(const CatalogEntry& edited, SourceSpan where) {
  const ObjectName& name = edited.name;
  Catalog& catalog = RequireDatabase(name.parent, where);
  Locating(where, [&] { catalog.AlterTable(name.parent.database, name.name, ToCatalogTable(edited)); });
  looked_up_.erase(name);
}

void CatalogManager::Rename(const CatalogEntry& entry, const std::string& new_name, SourceSpan where) {
  RequireDatabase(entry.name.parent, where).RenameTable(entry.name.parent.database, entry.name.name, new_name);
  looked_up_.clear();
}

void CatalogManager::Drop(const CatalogEntry& entry, SourceSpan where) {
  const ObjectName name = entry.name;
  if (entry.temporary) {
    contents_.temporary.erase(name);
  } else {
    RequireDatabase(name.parent, where).DropTable(name.parent.database, name.name);
    looked_up_.erase(name);
  }
}

void CatalogManager::Restore(Contents contents) {
  contents_ = std::move(contents);
  looked_up_.clear();
}

}  // namespace millrace::planner
