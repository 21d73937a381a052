#include <fmt/format.h>

#include "planner/catalog/schema.h"
#include "planner/diagnostics.h"
#include "planner/statements/statements.h"

namespace millrace::planner {
namespace {

using AlterAction = ast::Alter::Action;

void ChangeOptions(const ast::Alter& alter, std::string_view fixed_key, OptionMap& options) {
  for (const ast::Name& key : alter.names) {
    if (key.text == fixed_key) Reject(key.span, fmt::format("the option '{}' cannot be reset", key.text));
  }
  for (const ast::Name& key : alter.names) options.erase(key.text);
  AddOptions(alter.options, options);
}

NamespaceInfo Altered(NamespaceInfo info, const ast::Alter& alter) {
  if (alter.action == AlterAction::kSetComment) {
    info.comment = alter.names[0].text;
  } else {
    ChangeOptions(alter, "type", info.options);
  }
  return info;
}

void AlterNamespace(const ast::Alter& alter, CatalogManager& catalog) {
  if (alter.kind == ast::ObjectKind::kCatalog) {
    Catalog& altered = catalog.GetCatalog(alter.name.ToString(), alter.name.span());
    altered.SetInfo(Altered(altered.Info(), alter));
    return;
  }
  const DatabaseName name = catalog.QualifyDatabase(alter.name);
  Catalog& owner = catalog.RequireDatabase(name, alter.name.span());
  owner.PutDatabase(name.database, Altered(owner.FindDatabase(name.database).value(), alter));
}

void RenameEntry(const ast::Alter& alter, const CatalogEntry& entry, CatalogManager& catalog) {
  const SourceSpan where = alter.new_name.span();
  const ObjectName name = CatalogManager::Qualify(alter.new_name, entry.name.parent);
  if (name.parent != entry.name.parent) Reject(where, "RENAME cannot move a table to another database");
  if (catalog.Find(name)) Reject(where, fmt::format("the name '{}' is taken", name.name));
  catalog.Rename(entry, name.name, where);
}

// ADD needs a part to be absent, and MODIFY and DROP need it to be there.
template <typename Part>
void Change(std::optional<Part>& part, std::optional<Part> to, const ast::Alter& alter, std::string_view what) {
  if (part.has_value() == (alter.action == AlterAction::kAdd)) {
    Reject(alter.name.span(), fmt::format("the table {} {}", part ? "already has a" : "has no", what),
           part ? "use MODIFY" : "");
  }
  part = std::move(to);
}

void AddOrModify(const ast::Alter& alter, CatalogEntry& table) {
  std::vector<ast::ColumnDefinition>& columns = table.schema.columns;
  for (size_t i = 0; i < alter.schema.columns.size(); ++i) {
    ast::ColumnDefinition column = alter.schema.columns[i];
    size_t place = columns.size();
    if (alter.action == AlterAction::kModify) {
      place = GetSchemaColumn(table.schema, column.name);
      if (!column.comment) column.comment = columns[place].comment;
      columns.erase(columns.begin() + static_cast<ptrdiff_t>(place));
    }
    if (alter.positions[i].first) place = 0;
    if (alter.positions[i].after) place = GetSchemaColumn(table.schema, *alter.positions[i].after) + 1;
    columns.insert(columns.begin() + static_cast<ptrdiff_t>(place), std::move(column));
  }
  if (alter.schema.watermark) Change(table.schema.watermark, alter.schema.watermark, alter, "watermark");
  if (alter.schema.primary_key) Change(table.schema.primary_key, alter.schema.primary_key, alter, "primary key");
  if (alter.distribution) Change(table.distribution, alter.distribution, alter, "distribution");
}

// As in Flink, the primary key follows the new name, and any other use of the old one is an error.
void RenameColumn(const ast::Name& from, const ast::Name& to, ast::Schema& schema) {
  schema.columns[GetSchemaColumn(schema, from)].name = to;
  if (!schema.primary_key) return;
  for (ast::Name& name : schema.primary_key->columns) {
    if (name.text == from.text) name = to;
  }
}

void ChangeTable(const ast::Alter& alter, CatalogEntry& table) {
  ast::Schema& schema = table.schema;
  switch (alter.action) {
    case AlterAction::kAdd:
    case AlterAction::kModify:
      return AddOrModify(alter, table);
    case AlterAction::kRenameColumn:
      return RenameColumn(alter.names[0], alter.names[1], schema);
    case AlterAction::kDropColumns:
      for (const ast::Name& name : alter.names) {
        schema.columns.erase(schema.columns.begin() + static_cast<ptrdiff_t>(GetSchemaColumn(schema, name)));
      }
      return;
    case AlterAction::kDropPrimaryKey:
      if (schema.primary_key && !alter.names.empty() && alter.names[0].text != schema.primary_key->constraint) {
        Reject(alter.names[0].span, fmt::format("the table has no constraint '{}'", alter.names[0].text),
               fmt::format("its primary key is named '{}'", schema.primary_key->constraint));
      }
      return Change(schema.primary_key, {}, alter, "primary key");
    case AlterAction::kDropWatermark:
      return Change(schema.watermark, {}, alter, "watermark");
    case AlterAction::kDropDistribution:
      return Change(table.distribution, {}, alter, "distribution");
    default:
      return ChangeOptions(alter, "connector", table.options);
  }
}

}  // namespace

void Alter(const ast::Alter& alter, CatalogManager& catalog, StatementContext& context) {
  if (alter.kind == ast::ObjectKind::kCatalog || alter.kind == ast::ObjectKind::kDatabase) {
    return AlterNamespace(alter, catalog);
  }
  const SourceSpan where = alter.name.span();
  if (alter.if_exists && !catalog.Find(CatalogManager::Qualify(alter.name, catalog.current))) return;
  CatalogEntry entry = *catalog.Get(alter.name);
  if (entry.temporary || entry.IsView() != (alter.kind == ast::ObjectKind::kView)) {
    Reject(where, fmt::format("'{}' is a {}{}, which this statement cannot alter", entry.name.Brief(),
                              entry.temporary ? "temporary " : "", entry.KindName()));
  }
  if (alter.action == AlterAction::kRename) return RenameEntry(alter, entry, catalog);
  ChangeTable(alter, entry);
  Relocating(where, "after this change", [&] { ValidateTable(entry, context); });
  catalog.Alter(entry, where);
}

}  // namespace millrace::planner
