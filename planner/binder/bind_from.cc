#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include "core/settings/query_settings.h"
#include "planner/binder/bind_changelog.h"
#include "planner/binder/bind_window.h"
#include "planner/binder/binder.h"
#include "planner/diagnostics.h"

namespace millrace::planner {
namespace {

using TableRefKind = ast::TableRef::Kind;

NodePtr BindView(const CatalogEntry& view, SourceSpan where, const Environment& env) {
  NodePtr& node = env.statement->views[&view];
  if (node) return node;
  env.Inside(view, where, [&](const Environment& inner) {
    Relation rows = BindQuery(*view.query, inner, QueryUse::kTable);
    const std::vector<ast::ColumnDefinition>& columns = view.schema.columns;
    if (rows.scope.size() != columns.size()) {
      // A star keeps the meaning that it had, though a table has since gained columns.
      std::vector<ScopeColumn> kept;
      for (const ast::ColumnDefinition& column : columns) {
        const ast::Path path{{column.name}};
        const std::optional<ColumnMatch> match = FindColumn(rows, path);
        if (!match) RejectColumn(rows, path);
        kept.push_back({.index = match->index});
      }
      rows.scope = std::move(kept);
    }
    for (size_t i = 0; i < columns.size(); ++i) rows.scope[i].name = columns[i].name.text;
    node = NodeOf(rows);
  });
  return node;
}

bool IsInStar(const ast::ColumnDefinition& column, const Settings& settings) {
  const std::string_view exclusion =
      column.metadata_key ? "EXCLUDE_ALIASED_VIRTUAL_METADATA_COLUMNS" : "EXCLUDE_DEFAULT_VIRTUAL_METADATA_COLUMNS";
  const std::string strategies = absl::AsciiStrToUpper(std::string(settings.Get(setting::kColumnExpansionStrategy)));
  return !column.is_virtual || strategies.find(exclusion) == std::string::npos;
}

// For a view or a query of a WITH clause.
void RejectOptions(const ast::TableRef& view, const std::string& name) {
  for (const ast::Hint& hint : view.hints) {
    if (hint.name.text != "OPTIONS") continue;
    Reject(hint.name.span, fmt::format("the view '{}' has no options", name), "put the hint on a table");
  }
}

Relation BindNamed(const ast::TableRef& table, const Environment& env) {
  CheckTableHints(table.hints, env);
  for (const NamedQuery* named = env.with; named != nullptr && table.path.parts.size() == 1; named = named->previous) {
    if (named->name != table.path.parts[0].text) continue;
    if (named->outer != env.outer) Uncorrelated(*named->rows, table.path.span(), "a WITH query that a subquery reads");
    RejectOptions(table, named->name);
    return *named->rows;
  }
  const EntryPtr entry = env.statement->catalog.Get(table.path, *env.home);
  if (entry->IsView()) RejectOptions(table, entry->name.Brief());
  const ObjectName& name = entry->name;
  const SourceSpan where = table.path.span();
  const std::vector<std::string> path{name.parent.catalog, name.parent.database, name.name};
  if (entry->IsView()) return RelationOf(BindView(*entry, where, env), path);
  Relation rows = RelationOf(BindTable(*entry, table.hints, where, env), path);
  for (ScopeColumn& column : rows.scope) {
    column.is_in_star = IsInStar(entry->schema.columns[column.index], env.statement->settings);
  }
  return rows;
}

Relation BindUnaliased(const ast::TableRef& table, const Environment& env, std::span<const ast::Hint> hints) {
  switch (table.kind) {
    case TableRefKind::kNamed:
      return BindNamed(table, env);
    case TableRefKind::kQuery:
      return BindQuery(*table.query, env, QueryUse::kTable);
    case TableRefKind::kFunction:
      if (IsWindowCall(*table.call)) return BindWindowFunction(*table.call, env);
      if (IsChangelogCall(*table.call)) return BindChangelogFunction(*table.call, env);
      return BindTableFunction(table, {OneEmptyRow()}, false, env);
    case TableRefKind::kJoin:
      return BindJoin(table, env, hints);
    default:
      return BindMatchRecognize(table, env);
  }
}

}  // namespace

Relation BindFrom(const ast::TableRef& table, const Environment& env, std::span<const ast::Hint> hints) {
  if (table.as_of) RefuseUnsupported(table.as_of->span, "FOR SYSTEM_TIME AS OF anywhere but on the right of a join");
  Relation relation = BindUnaliased(table, env, hints);
  Rename(relation, table.alias, table.column_aliases);
  return relation;
}

}  // namespace millrace::planner
