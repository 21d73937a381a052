#include <fmt/format.h>

#include <algorithm>

#include "core/settings/query_settings.h"
#include "functions/typing.h"
#include "planner/binder/bind_on_conflict.h"
#include "planner/binder/binder.h"
#include "planner/catalog/schema.h"
#include "planner/catalog/session_code.h"
#include "planner/diagnostics.h"
#include "planner/plan/sink/sink.h"

namespace millrace::planner {
namespace {

using ColumnKind = ast::ColumnDefinition::Kind;

bool IsWritten(const ast::ColumnDefinition& column) {
  return column.kind != ColumnKind::kComputed && !column.is_virtual;
}

// The type without the lengths that a sink enforces. `nesting` is table.exec.sink.nested-constraint-enforcer.
Type WithoutLengths(const Type& type, std::string_view nesting) {
  if (type.HasLength()) return (type.IsString() ? Type::String() : Type::Bytes()).WithNullable(type.nullable());
  if (!type.IsNested() || nesting == "IGNORE" || (nesting == "ROWS" && type.kind() != TypeKind::kRow)) return type;
  std::vector<Field> children(type.children().begin(), type.children().end());
  for (Field& child : children) child.type = WithoutLengths(child.type, nesting);
  return type.WithChildren(std::move(children));
}

// A value of a column's own type is not cast, though its source may have given a longer one.
ExprPtr EnforceLength(const ExprPtr& value, const std::string& column, const Settings& settings) {
  const Type& type = value->type;
  const std::string_view enforcer = settings.Get(setting::kTypeLengthEnforcer);
  const Type unbounded = WithoutLengths(type, settings.Get(setting::kNestedConstraintEnforcer));
  if (enforcer == "IGNORE" || unbounded == type) return value;
  if (enforcer == "TRIM_PAD") return MakeCast(MakeCast(value, unbounded), type);
  // Nested lengths are checked together with nested NULLs, by the sink.
  return type.IsNested() ? value : MakeCall("ENFORCE LENGTH", {value, MakeString(column)});
}

ExprPtr Assign(const ExprPtr& value, const ast::ColumnDefinition& column, const CatalogEntry& table, SourceSpan where) {
  if (!IsAssignable(value->type, column.type)) {
    Reject(where,
           fmt::format("the column '{}' of '{}' is {}, but the query gives {}", column.name.text, table.name.Brief(),
                       column.type.Nullable().ToString(), value->type.Nullable().ToString()),
           "columns are matched by position; reorder them, or add a CAST");
  }
  return MakeCast(value, column.type);
}

// The place of the select list's item for a column, where that is plain.
SourceSpan PlaceOfValue(const ast::Insert& insert, size_t position, size_t count) {
  const std::vector<ast::SelectItem>& items = insert.query->select.items;
  return items.size() == count ? items[position].value->span : insert.table.span();
}

// The value of each column of the schema that PARTITION fixes.
ExprList BindStaticPartition(const ast::Insert& insert, const CatalogEntry& table, const Environment& env) {
  ExprList values(table.schema.columns.size());
  for (const auto& [value, name] : insert.partition) {
    const size_t column = GetSchemaColumn(table.schema, *name);
    if (!HasName(table.partition_keys, name->text)) {
      Reject(name->span, fmt::format("'{}' is not partitioned by '{}'", table.name.Brief(), name->text));
    }
    if (!value) continue;
    const ExprPtr constant = BindConstant(*value, env, "a partition's value");
    values[column] = Locating(value->span, [&] { return MakeCast(constant, table.schema.columns[column].type); });
  }
  return values;
}

// The columns of the schema that the query fills, in its order.
ColumnList Targets(const ast::Insert& insert, const ast::Schema& schema, const ExprList& fixed) {
  ColumnList targets;
  for (uint32_t i = 0; insert.columns.empty() && i < schema.columns.size(); ++i) {
    if (IsWritten(schema.columns[i]) && !fixed[i]) targets.push_back(i);
  }
  for (const ast::Name& name : insert.columns) {
    const size_t column = GetSchemaColumn(schema, name);
    if (!IsWritten(schema.columns[column])) {
      Reject(name.span, fmt::format("the column '{}' is computed or virtual, and cannot be written", name.text));
    }
    if (Contains(targets, column) || fixed[column]) {
      Reject(name.span, fmt::format("the column '{}' is given twice", name.text));
    }
    targets.push_back(column);
  }
  return targets;
}

ExprList BindColumnValues(const ast::Insert& insert, const CatalogEntry& table, const Relation& rows,
                          const Environment& env) {
  const std::vector<ast::ColumnDefinition>& columns = table.schema.columns;
  ExprList values = BindStaticPartition(insert, table, env);
  const ColumnList targets = Targets(insert, table.schema, values);
  if (targets.size() != rows.scope.size()) {
    std::string names;
    for (const uint32_t target : targets) names += (names.empty() ? "" : ", ") + columns[target].name.text;
    Reject(insert.table.span(),
           fmt::format("the table '{}' takes {} column{}, but the query gives {}", table.name.Brief(), targets.size(),
                       targets.size() == 1 ? "" : "s", rows.scope.size()),
           "select " + names);
  }
  for (size_t i = 0; i < targets.size(); ++i) {
    values[targets[i]] = Assign(rows.Ref(i), columns[targets[i]], table, PlaceOfValue(insert, i, targets.size()));
  }
  for (size_t i = 0; i < columns.size(); ++i) {
    if (values[i] || !IsWritten(columns[i])) continue;
    if (!columns[i].type.nullable()) {
      Reject(insert.table.span(), fmt::format("the column '{}' is NOT NULL, and has no value", columns[i].name.text));
    }
    values[i] = MakeNull(columns[i].type);
  }
  return values;
}

// The places of the physical columns that the INSERT lists, or that its PARTITION then fixes.
std::vector<uint32_t> ListedColumns(const ast::Insert& insert, const TableDefinition& table) {
  std::vector<uint32_t> places;
  const auto add = [&](const ast::Name& name) {
    const auto found = std::ranges::find(table.columns, name.text, &Field::name);
    if (found != table.columns.end()) places.push_back(found - table.columns.begin());
  };
  std::ranges::for_each(insert.columns, add);
  for (const auto& [value, name] : insert.partition) {
    if (value && !insert.columns.empty()) add(*name);
  }
  return places;
}

}  // namespace

NodePtr BindInsert(const ast::Insert& insert, const CatalogEntry& table, const Relation& rows,
                   const Environment& env) try {
  const SourceSpan where = insert.table.span();
  if (table.IsView()) Reject(where, fmt::format("'{}' is a view, and cannot be written to", table.name.Brief()));
  CheckTableHints(insert.hints, env);
  TableWrite write{.table = DefinitionOf(table, insert.hints), .overwrite = insert.overwrite};
  env.statement->catalog.code->FindInJars(write.table, connectors::Role::kSink);
  const SinkTraits traits = DescribeSink(write.table);
  env.statement->Warn(traits.warnings);
  if (insert.overwrite && !traits.can_overwrite) {
    Reject(where, fmt::format("the connector of '{}' cannot overwrite", write.table.name), "use INSERT INTO");
  }
  if (insert.overwrite && !env.batch()) {
    Reject(where, "INSERT OVERWRITE needs batch mode", "SET 'execution.runtime-mode' = 'batch'");
  }

  const ExprList values = BindColumnValues(insert, table, rows, env);
  if (write.table.from_jars.contains("connector")) write.target_columns = ListedColumns(insert, write.table);
  std::vector<Projection> projections;
  for (const ColumnKind kind : {ColumnKind::kPhysical, ColumnKind::kMetadata}) {
    for (size_t i = 0; i < values.size(); ++i) {
      const ast::ColumnDefinition& column = table.schema.columns[i];
      if (column.kind != kind || column.is_virtual) continue;
      projections.push_back({EnforceLength(values[i], column.name.text, env.statement->settings), column.name.text});
      if (kind == ColumnKind::kPhysical) continue;
      write.metadata.push_back(FindMetadata(column, traits.metadata, "written"));
      projections.back().value = MakeCast(values[i], write.metadata.back().type);
    }
  }
  NodePtr written = Project(rows.node, std::move(projections));
  if (insert.on_conflict) written = BindOnConflict(*insert.on_conflict, written, write.table, traits, env);
  return MakeSink(std::move(written), std::move(write), traits, env.statement->settings);
} catch (const Error& error) {
  throw error.At(insert.table.span());
}

}  // namespace millrace::planner
