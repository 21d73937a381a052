#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "planner/binder/binder.h"
#include "planner/catalog/schema.h"
#include "planner/diagnostics.h"
#include "planner/statements/statements.h"

namespace millrace::planner {
namespace {

using ColumnKind = ast::ColumnDefinition::Kind;

// Merges the table that LIKE names into one that is being defined.
class LikeMerger {
 public:
  explicit LikeMerger(const ast::LikeClause& like) : like_(like) {}

  void Merge(const CatalogEntry& base, CatalogEntry& table) const {
    if (base.IsView()) Reject(where(), fmt::format("LIKE needs a table, and '{}' is a view", base.name.Brief()));
    MergeColumns(base.schema, table.schema);
    if (Takes("WATERMARKS", base.schema.watermark.has_value(), table.schema.watermark.has_value())) {
      table.schema.watermark = base.schema.watermark;
    }
    if (Takes("CONSTRAINTS", base.schema.primary_key.has_value(), table.schema.primary_key.has_value())) {
      table.schema.primary_key = base.schema.primary_key;
    }
    if (Takes("PARTITIONS", !base.partition_keys.empty(), !table.partition_keys.empty())) {
      table.partition_keys = base.partition_keys;
    }
    if (Takes("DISTRIBUTION", base.distribution.has_value(), table.distribution.has_value())) {
      table.distribution = base.distribution;
    }
    for (const auto& [key, value] : base.options) {
      if (Takes("OPTIONS", true, table.options.contains(key), fmt::format("the option '{}'", key))) {
        table.options[key] = value;
      }
    }
  }

 private:
  SourceSpan where() const { return like_.source.span(); }

  std::string_view StrategyFor(std::string_view feature) const {
    std::string_view strategy = feature == "OPTIONS" ? "OVERWRITING" : "INCLUDING";
    for (const std::string_view name : {std::string_view("ALL"), feature}) {
      for (const ast::LikeClause::Rule& rule : like_.rules) {
        if (rule.feature == name) strategy = rule.strategy;
      }
    }
    return strategy;
  }

  // Whether the base table's part is taken over.
  bool Takes(std::string_view feature, bool in_base, bool in_table, const std::string& what = {}) const {
    const std::string_view strategy = StrategyFor(feature);
    if (in_base && in_table && strategy == "INCLUDING") {
      Reject(where(), fmt::format("both tables define {}", what.empty() ? feature : what),
             fmt::format("add (EXCLUDING {0}) or, where there is one, (OVERWRITING {0})", feature));
    }
    return in_base && !in_table && strategy != "EXCLUDING";
  }

  void MergeColumns(const ast::Schema& base, ast::Schema& schema) const {
    std::vector<ast::ColumnDefinition> merged;
    for (const ast::ColumnDefinition& column : base.columns) {
      const std::optional<size_t> own = FindSchemaColumn(schema, column.name.text);
      const std::string what = fmt::format("the column '{}'", column.name.text);
      const char* feature = column.kind == ColumnKind::kComputed ? "GENERATED" : "METADATA";
      if (column.kind == ColumnKind::kPhysical && own)
        Reject(schema.columns[*own].name.span, "both tables define " + what);
      if (column.kind == ColumnKind::kPhysical || Takes(feature, true, own.has_value(), what)) {
        merged.push_back(column);
      } else if (own && StrategyFor(feature) == "OVERWRITING") {
        merged.push_back(schema.columns[*own]);
        schema.columns.erase(schema.columns.begin() + static_cast<ptrdiff_t>(*own));
      }
    }
    schema.columns.insert(schema.columns.begin(), merged.begin(), merged.end());
  }

  const ast::LikeClause& like_;
};

// The declared columns that the query lacks come first. The others take the place of the query's.
void AddQueryColumns(const ast::CreateTable& create, std::span<const Field> fields, ast::Schema& schema) {
  for (const Field& field : fields) {
    ast::ColumnDefinition column{.name = {field.name, create.name.span()}, .type = field.type};
    if (const std::optional<size_t> declared = FindSchemaColumn(schema, field.name)) {
      column = schema.columns[*declared];
      schema.columns.erase(schema.columns.begin() + static_cast<ptrdiff_t>(*declared));
    }
    if (column.kind == ColumnKind::kPhysical && column.type.kind() == TypeKind::kNull) {
      Reject(column.name.span, fmt::format("the column '{}' has no type", field.name), "CAST the NULL to one");
    }
    if (column.type.IsString() && column.type.length() == 0) column.type = Type::String().NotNull();
    schema.columns.push_back(std::move(column));
  }
  if (create.column_order.empty()) return;
  if (create.column_order.size() != fields.size()) {
    Reject(create.column_order[0].span, "the list must name each column of the query once");
  }
  std::vector<ast::ColumnDefinition> ordered;
  for (const ast::Name& name : create.column_order) ordered.push_back(schema.columns[GetSchemaColumn(schema, name)]);
  schema.columns = std::move(ordered);
}

void CheckNames(const ast::Schema& schema) {
  std::set<std::string_view> names;
  std::set<std::string_view> keys;
  for (const ast::ColumnDefinition& column : schema.columns) {
    if (!names.insert(column.name.text).second) {
      Reject(column.name.span, fmt::format("the column '{}' is defined twice", column.name.text));
    }
    if (column.kind == ColumnKind::kMetadata && !keys.insert(column.key()).second) {
      Reject(column.name.span, fmt::format("two columns hold the metadata '{}'", column.key()));
    }
  }
}

void CheckPhysical(const ast::Schema& schema, std::span<const ast::Name> names, std::string_view clause) {
  for (size_t i = 0; i < names.size(); ++i) {
    if (schema.columns[GetSchemaColumn(schema, names[i])].kind != ColumnKind::kPhysical) {
      Reject(names[i].span, fmt::format("{} takes only physical columns, and '{}' is none", clause, names[i].text));
    }
    if (HasName(names.first(i), names[i].text)) {
      Reject(names[i].span, fmt::format("{} names '{}' twice", clause, names[i].text));
    }
  }
}

void CheckWatermark(const ast::Schema& schema, std::span<const Projection> columns, const Environment& env) {
  const auto& [name, strategy] = *schema.watermark;
  const Projection& column = columns[GetSchemaColumn(schema, name)];
  const Type& type = column.value->type;
  if (!type.IsTimestamp() || type.precision() > 3) {
    Reject(name.span,
           fmt::format("a watermark needs a TIMESTAMP or TIMESTAMP_LTZ of precision 0 to 3, and '{}' is {}", name.text,
                       type.Nullable().ToString()),
           "declare it TIMESTAMP(3), or add a computed column such as ts AS TO_TIMESTAMP_LTZ(millis, 3)");
  }
  if (column.time == TimeAttribute::kProcessing) Reject(name.span, "processing time takes no watermark");
  const Type given = BindWatermark(schema, env)->type;
  if (given.kind() != type.kind()) {
    Reject(strategy.expr->span, fmt::format("the watermark of '{}' must be {}, not {}", name.text,
                                            type.Nullable().ToString(), given.Nullable().ToString()));
  }
}

}  // namespace

void ValidateTable(CatalogEntry& table, StatementContext& context) {
  ast::Schema& schema = table.schema;
  CheckNames(schema);
  CheckPhysical(schema, table.partition_keys, "PARTITIONED BY");
  if (table.distribution) CheckPhysical(schema, table.distribution->columns, "DISTRIBUTED BY");
  if (schema.primary_key) {
    CheckPhysical(schema, schema.primary_key->columns, "PRIMARY KEY");
    std::string default_name = "PK";
    for (const ast::Name& name : schema.primary_key->columns) {
      Type& type = schema.columns[GetSchemaColumn(schema, name)].type;
      type = type.NotNull();
      default_name += "_" + name.text;
    }
    if (schema.primary_key->constraint.empty()) schema.primary_key->constraint = default_name;
  }
  std::vector<PlanColumn> stored;
  for (const ast::ColumnDefinition& column : schema.columns) {
    if (column.kind != ColumnKind::kComputed) stored.push_back({column.name.text, column.type});
  }
  const Environment env(context);
  const std::vector<Projection> columns = BindColumns(schema, MakeValues(std::move(stored), {}), env);
  for (size_t i = 0; i < columns.size(); ++i) schema.columns[i].type = columns[i].value->type;
  if (schema.watermark) CheckWatermark(schema, columns, env);
}

CatalogEntry DefineTable(const ast::CreateTable& create, std::span<const Field> query_columns,
                         StatementContext& context) {
  CatalogEntry table{.name = CatalogManager::Qualify(create.name, context.catalog.current),
                     .temporary = create.temporary,
                     .comment = create.comment,
                     .schema = create.schema,
                     .distribution = create.distribution,
                     .partition_keys = create.partition_keys};
  AddOptions(create.options, table.options);
  CheckNames(table.schema);
  if (create.query) AddQueryColumns(create, query_columns, table.schema);
  if (create.like) {
    LikeMerger(*create.like).Merge(*context.catalog.Get(create.like->source), table);
    Relocating(create.like->source.span(), "with the parts that LIKE adds", [&] { ValidateTable(table, context); });
  } else {
    ValidateTable(table, context);
  }
  return table;
}

}  // namespace millrace::planner
