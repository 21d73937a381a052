#include <fmt/format.h>

#include "planner/binder/binder.h"
#include "planner/catalog/memory_catalog.h"
#include "planner/catalog/server_catalog.h"
#include "planner/diagnostics.h"
#include "planner/statements/statements.h"

namespace millrace::planner {
namespace {

using ast::ObjectKind;

const std::string& CatalogName(const ast::Path& path) {
  if (path.parts.size() > 1) Reject(path.span(), "the name of a catalog has one part");
  return path.parts[0].text;
}

[[noreturn]] void RejectTaken(std::string_view kind, const ast::Path& name) {
  Reject(name.span(), fmt::format("the {} '{}' exists already", kind, name.ToString()),
         "drop it first, or add IF NOT EXISTS");
}

void CreateCatalog(const ast::CreateNamespace& create, const NamespaceInfo& info, CatalogManager& catalog,
                   const Settings& settings) {
  if (catalog.FindCatalog(CatalogName(create.name)) != nullptr) {
    if (create.if_not_exists) return;
    RejectTaken("catalog", create.name);
  }
  const auto type = info.options.find("type");
  const char* hint = "add WITH ('type' = 'generic_in_memory')";
  if (type == info.options.end()) Reject(create.name.span(), "a catalog needs the option 'type'", hint);
  if (type->second != "generic_in_memory") {
    const std::string& name = CatalogName(create.name);
    return catalog.SetCatalog(name, Locating(create.name.span(), [&] {
                                return MakeServerCatalog(name, info, catalog.is_offline, settings);
                              }));
  }
  const auto initial = info.options.find("default-database");
  catalog.SetCatalog(CatalogName(create.name), std::make_shared<MemoryCatalog>(
                                                   info, initial == info.options.end() ? "default" : initial->second));
}

void DropCatalog(const ast::Drop& drop, CatalogManager& catalog) {
  const std::string& name = CatalogName(drop.name);
  if (drop.if_exists && catalog.FindCatalog(name) == nullptr) return;
  catalog.GetCatalog(name, drop.name.span());
  if (name == catalog.current.catalog) Reject(drop.name.span(), "the catalog is in use", "USE another first");
  catalog.SetCatalog(name, nullptr);
}

void DropDatabase(const ast::Drop& drop, CatalogManager& catalog) {
  const SourceSpan where = drop.name.span();
  const DatabaseName name = catalog.QualifyDatabase(drop.name);
  if (drop.if_exists && !catalog.HasDatabase(name)) return;
  const Catalog& owner = catalog.RequireDatabase(name, where);
  if (name == catalog.current)
    Reject(where, fmt::format("the database '{}' is in use", name.database), "USE another first");
  if (!drop.cascade && !owner.ListTables(name.database).empty()) {
    Reject(where, fmt::format("the database '{}' is not empty", name.database), "add CASCADE to drop its tables too");
  }
  catalog.DropDatabase(name, where);
}

void DropEntry(const ast::Drop& drop, CatalogManager& catalog) {
  const SourceSpan where = drop.name.span();
  if (drop.if_exists && !catalog.Find(CatalogManager::Qualify(drop.name, catalog.current))) return;
  const EntryPtr entry = catalog.Get(drop.name);
  if (entry->IsView() != (drop.kind == ObjectKind::kView) || entry->temporary != drop.temporary) {
    const bool hides = entry->temporary && !drop.temporary && entry->IsView() == (drop.kind == ObjectKind::kView);
    if (drop.if_exists && !hides) return;
    Reject(where,
           fmt::format("'{}' is a {} {}", entry->name.Brief(), entry->temporary ? "temporary" : "permanent",
                       entry->KindName()),
           fmt::format("use DROP {}{}", entry->temporary ? "TEMPORARY " : "", entry->IsView() ? "VIEW" : "TABLE"));
  }
  catalog.Drop(*entry, where);
}

}  // namespace

bool ShouldCreate(const Creation& creation, CatalogManager& catalog) {
  const SourceSpan where = creation.name.span();
  const ObjectName name = CatalogManager::Qualify(creation.name, catalog.current);
  // A catalog on a server may lack its default database, and a temporary table does not need it.
  if (!creation.temporary || name.parent != catalog.current) catalog.RequireDatabase(name.parent, where);
  const EntryPtr found = catalog.Find(name, creation.temporary);
  if (!found) {
    if (!creation.must_exist) return true;
    RejectUnknown(
        where, name.name,
        fmt::format("there is no permanent {} '{}' to replace", creation.is_view ? "view" : "table", name.name),
        "use CREATE OR REPLACE");
  }
  if (creation.if_not_exists) return false;
  if (!creation.replace || found->IsView() != creation.is_view) {
    RejectTaken(found->KindName(), creation.name);
  }
  return true;
}

void CreateTable(const ast::CreateTable& create, CatalogManager& catalog, StatementContext& context) {
  CatalogEntry table = DefineTable(create, {}, context);
  if (ShouldCreate({create.name, false, create.temporary, create.if_not_exists}, catalog)) {
    catalog.Put(std::move(table), create.name.span());
  }
}

void CreateView(const ast::CreateView& create, CatalogManager& catalog, StatementContext& context) {
  context.reads_tables = false;
  Relation rows = BindQuery(*create.query, Environment(context), QueryUse::kTable);
  Rename(rows, std::nullopt, create.columns);
  if (!ShouldCreate({create.name, true, create.temporary, create.if_not_exists, create.replace, create.must_exist},
                    catalog)) {
    return;
  }
  CatalogEntry view{.name = CatalogManager::Qualify(create.name, catalog.current),
                    .temporary = create.temporary,
                    .comment = create.comment,
                    .query = create.query,
                    .sql = create.sql,
                    .home = catalog.current};
  if (const EntryPtr old = catalog.Find(view.name); old && old->temporary == view.temporary) {
    if (context.views.contains(old.get())) Reject(create.name.span(), "the view would read itself");
    if (create.must_exist) view.comment = old->comment;
  }
  for (const Field& field : rows.Fields()) view.schema.columns.push_back({.name = {field.name}, .type = field.type});
  catalog.Put(std::move(view), create.name.span());
}

void CreateNamespace(const ast::CreateNamespace& create, CatalogManager& catalog, const Settings& settings) {
  NamespaceInfo info{.comment = create.comment};
  AddOptions(create.options, info.options);
  if (create.kind == ObjectKind::kCatalog) return CreateCatalog(create, info, catalog, settings);
  const DatabaseName name = catalog.QualifyDatabase(create.name);
  Catalog& owner = catalog.GetCatalog(name.catalog, create.name.span());
  if (!owner.FindDatabase(name.database) || owner.IsOffline()) {
    owner.PutDatabase(name.database, info);
  } else if (!create.if_not_exists) {
    RejectTaken("database", create.name);
  }
}

void Drop(const ast::Drop& drop, CatalogManager& catalog) {
  if (drop.kind == ObjectKind::kCatalog) return DropCatalog(drop, catalog);
  if (drop.kind == ObjectKind::kDatabase) return DropDatabase(drop, catalog);
  DropEntry(drop, catalog);
}

void Use(const ast::Use& use, CatalogManager& catalog) {
  if (use.kind == ObjectKind::kCatalog) {
    const std::string& name = CatalogName(use.name);
    if (name != catalog.current.catalog)
      catalog.current = {name, catalog.GetCatalog(name, use.name.span()).DefaultDatabase()};
    return;
  }
  const DatabaseName name = catalog.QualifyDatabase(use.name);
  catalog.RequireDatabase(name, use.name.span());
  catalog.current = name;
}

}  // namespace millrace::planner
