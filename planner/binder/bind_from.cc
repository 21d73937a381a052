#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include "planner/binder/bind_window.h"
#include "planner/binder/binder.h"
#include "planner/diagnostics.h"

namespace millrace::planner {
namespace {

using Kind = ast::TableRef::Kind;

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
  const std::string strategies = absl::AsciiStrToUpper(std::string(settings.Text("table.column-expansion-strategy")));
  return !column.is_virtual || strategies.find(exclusion) == std::string::npos;
}

Relation BindNamed(const ast::TableRef& table, const Environment& env) {
  for (const NamedQuery* named = env.with; named != nullptr && table.path.parts.size() == 1; named = named->previous) {
    if (named->name != table.path.parts[0].text) continue;
    if (named->outer != env.outer) Uncorrelated(*named->rows, table.path.span(), "a WITH query that a subquery reads");
    return *named->rows;
  }
  const EntryPtr entry = env.statement->catalog.Get(table.path, *env.home);
  for (const ast::Hint& hint : table.hints) {
    if (entry->IsView() && hint.name.text == "OPTIONS") {
      Reject(hint.name.span, fmt::format("the view '{}' has no options", entry->name.Brief()),
             "put the hint on a table");
    }
  }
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
    case Kind::kNamed:
      return BindNamed(table, env);
    case Kind::kQuery:
      return BindQuery(*table.query, env, QueryUse::kTable);
    case Kind::kFunction:
      if (IsWindowCall(*table.call)) return BindWindowFunction(*table.call, env);
      return BindTableFunction(table, {OneEmptyRow()}, false, env);
    case Kind::kJoin:
      return BindJoin(table, env, hints);
    default:
      return BindMatchRecognize(table, env);
  }
}

bool IsNamed(const ast::TableRef& table, const std::string& name) {
  if (table.alias) return table.alias->text == name;
  return table.kind == Kind::kNamed && (table.path.parts.back().text == name || table.path.ToString() == name);
}

bool HasTableNamed(const ast::TableRef& table, const std::string& name) {
  return IsNamed(table, name) ||
         (table.kind == Kind::kJoin && (HasTableNamed(*table.left, name) || HasTableNamed(*table.right, name)));
}

}  // namespace

Relation BindFrom(const ast::TableRef& table, const Environment& env, std::span<const ast::Hint> hints) {
  if (table.as_of) RefuseUnsupported(table.as_of->span, "FOR SYSTEM_TIME AS OF anywhere but on the right of a join");
  Relation relation = BindUnaliased(table, env, hints);
  Rename(relation, table.alias, table.column_aliases);
  return relation;
}

int64_t StateTtlOf(const ast::TableRef* table, const Environment& env, std::span<const ast::Hint> hints) {
  for (const ast::Hint& hint : hints) {
    if (hint.name.text != "STATE_TTL" || table == nullptr || env.batch()) continue;
    for (const auto& [name, ttl] : hint.options) {
      if (IsNamed(*table, name.text)) return ParseMillisOption("STATE_TTL", ttl);
    }
  }
  return env.StateTtl();
}

void CheckStateTtlHints(const ast::Select& select) {
  for (const ast::Hint& hint : select.hints) {
    if (hint.name.text != "STATE_TTL") continue;
    for (const ast::Option& option : hint.options) {
      Locating(option.key.span, [&] { return ParseMillisOption("STATE_TTL", option.value); });
      if (select.from && HasTableNamed(*select.from, option.key.text)) continue;
      Reject(option.key.span, fmt::format("STATE_TTL names '{}', which is not in FROM", option.key.text),
             "a table that has an alias goes by that");
    }
  }
}

}  // namespace millrace::planner
