#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "functions/typing.h"
#include "planner/binder/binder.h"
#include "planner/catalog/schema.h"
#include "planner/diagnostics.h"
#include "planner/statements/statements.h"

namespace millrace::planner {
namespace {

using What = ast::Show::What;
using Cell = std::optional<std::string>;

// A small result, of which the first column can be filtered by LIKE. A BOOLEAN is given as "true" or anything else.
class Listing {
 public:
  explicit Listing(std::vector<Field> fields, std::optional<ast::Show::Filter> filter = {})
      : fields_(std::move(fields)), columns_(MakeColumns(TypesOf(fields_))), filter_(std::move(filter)) {}

  // Cells past the last column are left out.
  void Add(const std::vector<Cell>& row) {
    if (filter_ && !Passes(*row[0])) return;
    for (size_t i = 0; i < columns_.size(); ++i) {
      if (!row[i]) {
        columns_[i].AppendNull();
      } else if (fields_[i].type.IsString()) {
        columns_[i].AppendBytes(*row[i]);
      } else {
        columns_[i].Append<uint8_t>(row[i] == "true");
      }
    }
  }

  PlannedStatement Finish(PlannedStatement::Kind kind = PlannedStatement::Kind::kTable) {
    const size_t rows = columns_[0].size();
    return {.kind = kind, .fields = fields_, .rows = TakeBatch(columns_, rows)};
  }

 private:
  bool Passes(const std::string& name) const {
    ExprList operands{MakeString(name), MakeString(filter_->pattern)};
    for (ExprPtr& operand : operands) operand = filter_->ignore_case ? MakeCall("LOWER", {operand}) : operand;
    return IsLiteral(*FoldConstants(MakeCall("LIKE", operands), {}), !filter_->negated);
  }

  std::vector<Field> fields_;
  std::vector<Column> columns_;
  std::optional<ast::Show::Filter> filter_;
};

Field Text(std::string name) { return {std::move(name), Type::String()}; }

PlannedStatement ListNamesAs(std::string heading, const std::vector<std::string>& names, const ast::Show& show) {
  Listing listing({Text(std::move(heading))}, show.filter);
  for (const std::string& name : std::set(names.begin(), names.end())) listing.Add({name});
  return listing.Finish();
}

Cell KeyOf(const ast::Schema& schema, const std::string& column) {
  if (!schema.primary_key || !HasName(schema.primary_key->columns, column)) return std::nullopt;
  std::string names;
  for (const ast::Name& name : schema.primary_key->columns) names += (names.empty() ? "" : ", ") + name.text;
  return "PRI(" + names + ")";
}

Cell ExtrasOf(const ast::ColumnDefinition& column) {
  if (column.kind == ast::ColumnDefinition::Kind::kPhysical) return std::nullopt;
  if (column.kind == ast::ColumnDefinition::Kind::kComputed) return "AS " + column.computed.sql;
  return fmt::format("METADATA{}{}", column.metadata_key ? " FROM " + QuoteString(*column.metadata_key) : "",
                     column.is_virtual ? " VIRTUAL" : "");
}

PlannedStatement DescribeColumns(const ast::Show& show, StatementContext& context) {
  context.reads_tables = false;
  const EntryPtr entry = context.catalog.Get(show.name);
  const ast::Schema& schema = entry->schema;
  const NodePtr node = BindFrom({.span = show.name.span(), .path = show.name}, Environment(context), {}).node;
  std::vector<Field> fields{Text("name"), Text("type"),   {"null", Type::Boolean()},
                            Text("key"),  Text("extras"), Text("watermark")};
  if (std::any_of(schema.columns.begin(), schema.columns.end(), [](auto& column) { return column.comment; })) {
    fields.push_back(Text("comment"));
  }
  Listing listing(std::move(fields), show.filter);
  for (size_t i = 0; i < schema.columns.size(); ++i) {
    const ast::ColumnDefinition& column = schema.columns[i];
    constexpr const char* kTimeNotes[] = {"", " *ROWTIME*", " *PROCTIME*"};
    const bool has_watermark = schema.watermark && schema.watermark->column.text == column.name.text;
    const Type& type = entry->IsView() ? node->columns()[i].type : column.type;
    listing.Add({column.name.text,
                 type.Nullable().ToString() + kTimeNotes[static_cast<size_t>(node->columns()[i].time)],
                 type.nullable() ? "true" : "false", KeyOf(schema, column.name.text), ExtrasOf(column),
                 has_watermark ? Cell(schema.watermark->strategy.sql) : std::nullopt, column.comment});
  }
  return listing.Finish();
}

PlannedStatement DescribeCatalog(const ast::Show& show, const NamespaceInfo& info) {
  Listing listing({Text("info name"), Text("info value")});
  listing.Add({"name", show.name.ToString()});
  listing.Add({"type", info.options.find("type")->second});
  listing.Add({"comment", info.comment});
  for (const auto& [key, value] : info.options) {
    if (show.extended && key != "type") listing.Add({"option:" + key, ShownValue(key, value)});
  }
  return listing.Finish();
}

PlannedStatement DescribeFunction(const ast::Show& show, const Functions& functions) {
  const Functions::Summary summary = functions.Describe(absl::AsciiStrToUpper(show.name.parts.back().text));
  Listing listing({Text("info name"), Text("info value")});
  listing.Add({"is system function", summary.is_system ? "true" : "false"});
  listing.Add({"is temporary", summary.is_temporary ? "true" : "false"});
  if (show.extended) listing.Add({"kind", summary.kind});
  return listing.Finish();
}

PlannedStatement ShowCreateEntry(const ast::Show& show, const CatalogManager& catalog) {
  const EntryPtr entry = catalog.Get(show.name);
  if (entry->IsView() != (show.what == What::kCreateView)) {
    Reject(show.name.span(), fmt::format("'{}' is a {}", entry->name.Brief(), entry->KindName()),
           entry->IsView() ? "use SHOW CREATE VIEW" : "use SHOW CREATE TABLE");
  }
  return TextResult(ShowCreate(*entry));
}

}  // namespace

PlannedStatement TextResult(std::string_view text) {
  Listing listing({Text("result")});
  listing.Add({std::string(text)});
  return listing.Finish(PlannedStatement::Kind::kText);
}

PlannedStatement ShowSettings(const Settings& settings) {
  Listing listing({Text("key"), Text("value")});
  for (const auto& [key, value] : settings.entries()) listing.Add({key, ShownValue(key, value)});
  return listing.Finish();
}

PlannedStatement Show(const ast::Show& show, CatalogManager& catalog, const std::vector<std::string>& jars,
                      StatementContext& context) {
  const bool named = !show.name.parts.empty();
  const SourceSpan where = named ? show.name.span() : SourceSpan();
  const auto shown_catalog = [&]() -> const Catalog& {
    return catalog.GetCatalog(named ? show.name.ToString() : catalog.current.catalog, where);
  };
  const auto database = [&] {
    DatabaseName name = catalog.QualifyDatabase(show.name);
    catalog.RequireDatabase(name, where);
    return name;
  };
  switch (show.what) {
    case What::kCatalogs:
      return ListNamesAs("catalog name", catalog.ListCatalogs(), show);
    case What::kDatabases:
      return ListNamesAs("database name", shown_catalog().ListDatabases(), show);
    case What::kTables:
      return ListNamesAs("table name", catalog.ListEntries(database()), show);
    case What::kViews:
      return ListNamesAs("view name", catalog.ListEntries(database(), /*views_only=*/true), show);
    case What::kColumns:
      return DescribeColumns(show, context);
    case What::kFunctions:
    case What::kUserFunctions:
      database();
      return ListNamesAs("function name", catalog.functions.Names(show.what == What::kUserFunctions), show);
    case What::kModules:
      return ListNamesAs("module name", {"core"}, show);
    case What::kFullModules: {
      Listing listing({Text("module name"), {"used", Type::Boolean()}});
      listing.Add({"core", "true"});
      return listing.Finish();
    }
    case What::kJars:
      return ListNamesAs("jars", jars, show);
    case What::kProcedures:
      return ListNamesAs("procedure name", {}, show);
    case What::kCurrentCatalog:
      return ListNamesAs("current catalog name", {catalog.current.catalog}, show);
    case What::kCurrentDatabase:
      return ListNamesAs("current database name", {catalog.current.database}, show);
    case What::kCreateTable:
    case What::kCreateView:
      return ShowCreateEntry(show, catalog);
    case What::kCreateCatalog:
      return TextResult(ShowCreateCatalog(show.name.ToString(), shown_catalog().Info()));
    case What::kCatalogDetails:
      return DescribeCatalog(show, shown_catalog().Info());
    case What::kFunctionDetails:
      return Locating(where, [&] { return DescribeFunction(show, catalog.functions); });
    case What::kModels:
      return ListNamesAs("model name", {}, show);
    case What::kMaterializedTables:
      return ListNamesAs("materialized table", {}, show);
    case What::kPartitions:
      break;
  }
  // As in Flink, these are the partitions that the catalog records, and one in memory records none.
  if (catalog.Get(show.name)->partition_keys.empty()) Reject(where, "the table is not partitioned");
  if (catalog.Get(show.name)->options.contains("catalog-name")) {
    throw Error(Fault::kUnsupported, "SHOW PARTITIONS is not supported for an Iceberg table",
                "use SELECT DISTINCT on its partition columns");
  }
  return ListNamesAs("partition name", {}, show);
}

}  // namespace millrace::planner
