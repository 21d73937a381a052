#include "planner/binder/bind_on_conflict.h"

#include <fmt/format.h>

#include "planner/diagnostics.h"
#include "planner/plan/sink/resolve_conflicts.h"

namespace millrace::planner {
namespace {

using Action = ast::OnConflict::Action;

struct KeyedRows {
  NodePtr node;
  ColumnList key;
};

// The node's rows with a unique key, whose columns are added at the end if projections have left them out.
std::optional<KeyedRows> WithUniqueKey(const NodePtr& node) {
  if (!node->properties().keys.empty()) return KeyedRows{node, node->properties().keys[0].columns};
  const auto* calc = dynamic_cast<const Calc*>(node.get());
  const std::optional<KeyedRows> input = calc != nullptr ? WithUniqueKey(calc->input()) : std::nullopt;
  if (!input) return std::nullopt;
  std::vector<Projection> projections = calc->projections();
  ColumnList key;
  for (Projection& column : PassThrough(*input->node, input->key)) {
    key.push_back(projections.size());
    projections.push_back(std::move(column));
  }
  return KeyedRows{std::make_shared<Calc>(input->node, calc->condition(), std::move(projections)), std::move(key)};
}

}  // namespace

NodePtr BindOnConflict(const ast::OnConflict& clause, NodePtr rows, const TableDefinition& table,
                       const SinkTraits& traits, const Environment& env) {
  if (table.primary_key.empty() || traits.accepts == ChangelogMode::kAppend) {
    Reject(clause.span, fmt::format("ON CONFLICT needs a table that takes updates by a primary key, and '{}' {}",
                                    table.name, table.primary_key.empty() ? "has no key" : "accepts only inserts"));
  }
  // DO DEDUPLICATE is what a sink does anyway.
  if (clause.action == Action::kDeduplicate || rows->properties().IsUnique(table.primary_key)) return rows;

  const ColumnList written = FirstColumns(rows->width());
  ConflictRule rule{.table = table.name,
                    .keys = table.primary_key,
                    .fails = clause.action == Action::kError,
                    .ttl_millis = env.batch() ? 0 : env.StateTtl()};
  // Under DO ERROR no two rows stay with one key, so their order does not matter.
  const bool needs_identity = !rule.fails && rows->properties().updates;
  if (const std::optional<KeyedRows> keyed = needs_identity ? WithUniqueKey(rows) : std::nullopt) {
    rows = keyed->node;
    rule.identity = keyed->key;
  }
  return SelectColumns(MakeResolveConflicts(std::move(rows), std::move(rule)), written);
}

}  // namespace millrace::planner
