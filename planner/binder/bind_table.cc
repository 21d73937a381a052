#include <fmt/format.h>

#include <algorithm>

#include "connectors/formats/cdc/event_marks.h"
#include "core/settings/query_settings.h"
#include "functions/typing.h"
#include "planner/binder/binder.h"
#include "planner/catalog/schema.h"
#include "planner/catalog/session_code.h"
#include "planner/diagnostics.h"
#include "planner/plan/scan.h"

namespace millrace::planner {
namespace {

using ColumnKind = ast::ColumnDefinition::Kind;

SourceTraits DescribeForReading(TableDefinition& table, const Environment& env) {
  env.statement->catalog.code->FindInJars(table, connectors::Role::kSource);
  SourceTraits traits = DescribeSource(table);
  env.statement->Warn(traits.warnings);
  if (env.batch() && !traits.bounded) {
    throw Error(Fault::kQuery, fmt::format("the table '{}' has no end, so batch mode cannot read it", table.name),
                traits.how_to_bound);
  }
  if (env.batch() && traits.changes != ChangelogMode::kAppend) {
    throw Error(Fault::kQuery, fmt::format("the table '{}' is a changelog, so batch mode cannot read it", table.name),
                "SET 'execution.runtime-mode' = 'streaming'");
  }
  return traits;
}

// A view may be defined over a table whose options are not valid yet. Only the kind of a join depends on them.
SourceTraits DescribeForDefinition(TableDefinition& table, const Environment& env) {
  try {
    env.statement->catalog.code->FindInJars(table, connectors::Role::kSource);
    return {.looks_up = DescribeSource(table).looks_up};
  } catch (const Error&) {
    return {.looks_up = false};
  }
}

// Adds the table's metadata to the scan, and returns the columns that are not computed, over the scan's output.
std::vector<Projection> StoredColumns(const ast::Schema& schema, const SourceTraits* traits, TableScan& scan) {
  std::vector<Projection> stored;
  uint32_t physical = 0;
  for (const ast::ColumnDefinition& column : schema.columns) {
    if (column.kind == ColumnKind::kPhysical)
      stored.push_back({MakeColumnRef(physical++, column.type), column.name.text});
    if (column.kind != ColumnKind::kMetadata) continue;
    Field field = traits != nullptr ? FindMetadata(column, traits->metadata, "read") : Field{column.key(), column.type};
    const ExprPtr value =
        MakeColumnRef(scan.columns.size() + scan.metadata.size(), field.type.WithNullable(column.type.nullable()));
    scan.metadata.push_back(std::move(field));
    stored.push_back({MakeCast(value, column.type), column.name.text});
  }
  return stored;
}

bool NeedsNormalizing(const TableDefinition& table, const SourceTraits& traits, const Settings& settings) {
  if (traits.changes != ChangelogMode::kRetract) return traits.changes == ChangelogMode::kUpsert;
  if (!settings.Get(setting::kCdcEventsDuplicate)) return false;
  if (!table.primary_key.empty()) return true;
  throw Error(Fault::kQuery,
              fmt::format("'table.exec.source.cdc-events-duplicate' needs a key for the table '{}'", table.name),
              "add PRIMARY KEY (...) NOT ENFORCED");
}

NodePtr EmptyTable(std::vector<PlanColumn> columns) { return MakeValues(std::move(columns), {}); }

}  // namespace

TableDefinition DefinitionOf(const CatalogEntry& table, std::span<const ast::Hint> hints) {
  TableDefinition definition{.name = table.name.Brief(), .options = table.options};
  for (const ast::ColumnDefinition& column : table.schema.columns) {
    if (column.kind == ColumnKind::kPhysical) definition.columns.push_back({column.name.text, column.type});
  }
  const auto positions = [&](const std::vector<ast::Name>& names) {
    ColumnList columns;
    for (const ast::Name& name : names) {
      columns.push_back(0);
      while (definition.columns.at(columns.back()).name != name.text) ++columns.back();
    }
    return columns;
  };
  if (table.schema.primary_key) definition.primary_key = positions(table.schema.primary_key->columns);
  definition.partition_key = positions(table.partition_keys);
  for (const ast::Hint& hint : hints) {
    if (hint.name.text == "OPTIONS") AddOptions(hint.options, definition.options);
  }
  return definition;
}

const Field& FindMetadata(const ast::ColumnDefinition& column, std::span<const Field> offered, std::string_view verb) {
  std::string keys;
  for (const Field& field : offered) {
    if (connectors::cdc::IsMark(field.name)) continue;
    if (field.name == column.key()) return field;
    keys += (keys.empty() ? "" : ", ") + field.name;
  }
  std::string hint = keys.empty() ? "the connector has no such metadata" : "the keys are " + keys;
  if (verb != "read") hint += "; declare a column VIRTUAL if it is only read";
  throw Error(Fault::kQuery,
              fmt::format("the metadata '{}' of the column '{}' cannot be {}", column.key(), column.name.text, verb),
              hint);
}

std::vector<Projection> BindColumns(const ast::Schema& schema, const NodePtr& stored, const Environment& env) {
  Block block(env, RelationOf(stored));
  std::vector<Projection> columns;
  uint32_t next = 0;
  for (const ast::ColumnDefinition& column : schema.columns) {
    ExprPtr value = column.kind == ColumnKind::kComputed
                        ? BindExpr(*column.computed.expr, block, {.name = "a computed column", .subqueries = false})
                        : stored->Ref(next++);
    columns.push_back(ProjectionOf(*stored, std::move(value), column.name.text));
  }
  return columns;
}

ExprPtr BindWatermark(const ast::Schema& schema, const Environment& env) {
  std::vector<PlanColumn> columns;
  for (const ast::ColumnDefinition& column : schema.columns) columns.push_back({column.name.text, column.type});
  Block block(env, RelationOf(EmptyTable(std::move(columns))));
  const ast::Expr& strategy = *schema.watermark->strategy.expr;
  if (strategy.IsCall("SOURCE_WATERMARK")) {
    RefuseUnsupported(strategy.span, "SOURCE_WATERMARK()", "no connector has one: write ts - INTERVAL '5' SECOND");
  }
  return BindExpr(strategy, block, {.name = "WATERMARK", .subqueries = false});
}

NodePtr BindTable(const CatalogEntry& table, std::span<const ast::Hint> hints, SourceSpan where,
                  const Environment& env) try {
  const ast::Schema& schema = table.schema;
  const bool reads = env.statement->reads_tables;
  TableScan scan{.table = DefinitionOf(table, hints)};
  scan.columns = scan.table.columns;
  const SourceTraits traits = reads ? DescribeForReading(scan.table, env) : DescribeForDefinition(scan.table, env);
  const std::vector<Projection> stored = StoredColumns(schema, reads ? &traits : nullptr, scan);
  std::vector<PlanColumn> stored_columns;
  ExprList values;
  for (const Projection& column : stored) {
    stored_columns.push_back({column.name, column.value->type});
    values.push_back(column.value);
  }

  std::vector<Projection> columns;
  ExprPtr watermark;
  env.Inside(table, where, [&](const Environment& inner) {
    columns = BindColumns(schema, EmptyTable(stored_columns), inner);
    if (schema.watermark && !env.batch()) watermark = BindWatermark(schema, inner);
  });
  ExprList column_values;
  for (Projection& column : columns) column_values.push_back(column.value = Substitute(column.value, values));
  EventTime event_time;
  if (watermark) {
    Projection& time = columns[*FindSchemaColumn(schema, schema.watermark->column.text)];
    time.value = MakeCast(time.value, Type(time.value->type.kind(), 3));
    time.time = TimeAttribute::kEvent;
    event_time = {FoldConstants(Substitute(watermark, column_values), env.statement->eval), time.value};
  }

  const bool normalizes = NeedsNormalizing(scan.table, traits, env.statement->settings);
  const ColumnList key = scan.table.primary_key;
  NodePtr node = MakeScan(std::move(scan), traits, event_time, env.OriginOf(where, "").where);
  if (normalizes) node = MakeNormalize(node, key, env.StateTtl());
  return Project(node, std::move(columns));
} catch (const Error& error) {
  throw error.At(where);
}

}  // namespace millrace::planner
