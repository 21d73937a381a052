#include "planner/catalog/entry.h"

#include <fmt/format.h>

#include "planner/parser/parser.h"

namespace millrace::planner {
namespace {

std::vector<ast::Name> ToNames(const std::vector<std::string>& texts) {
  std::vector<ast::Name> names;
  names.reserve(texts.size());
  for (const std::string& text : texts) names.push_back({text});
  return names;
}

std::vector<std::string> ToTexts(const std::vector<ast::Name>& names) {
  std::vector<std::string> texts;
  texts.reserve(names.size());
  for (const ast::Name& name : names) texts.push_back(name.text);
  return texts;
}

ast::QueryPtr ParseViewQuery(const std::string& sql) {
  const ast::Statement statement = Parse(sql);
  const auto* query = std::get_if<ast::QueryPtr>(&statement.body);
  if (query == nullptr) throw Error(Fault::kQuery, "the view's text is not a query");
  return *query;
}

}  // namespace

CatalogEntry ParseEntry(const ObjectName& name, const CatalogTable& table) try {
  CatalogEntry entry{.name = name,
                     .comment = table.comment,
                     .partition_keys = ToNames(table.partition_keys),
                     .options = table.options};
  for (const CatalogColumn& column : table.columns) {
    const bool is_computed = column.kind == CatalogColumn::Kind::kComputed;
    entry.schema.columns.push_back({.kind = column.kind,
                                    .name = {column.name},
                                    .type = column.type,
                                    .computed = is_computed ? ParseStoredExpr(column.expression) : ast::StoredExpr(),
                                    .metadata_key = column.metadata_key,
                                    .is_virtual = column.is_virtual,
                                    .comment = column.comment});
  }
  if (const auto& watermark = table.watermark) {
    entry.schema.watermark = {{watermark->column}, ParseStoredExpr(watermark->expression)};
  }
  if (const auto& key = table.primary_key) {
    entry.schema.primary_key = ast::PrimaryKey{.constraint = key->constraint, .columns = ToNames(key->columns)};
  }
  if (const auto& distribution = table.distribution) {
    entry.distribution = {distribution->algorithm, ToNames(distribution->columns), distribution->buckets};
  }
  if (const auto& view = table.view) {
    entry.query = ParseViewQuery(view->query);
    entry.sql = view->query;
    entry.home = {view->home_catalog, view->home_database};
  }
  return entry;
} catch (const Error& error) {
  throw Error(Fault::kEnvironment,
              fmt::format("the stored form of '{}' cannot be read: {}", Sample(name.name), error.what()));
}

CatalogTable ToCatalogTable(const CatalogEntry& entry) {
  CatalogTable table{
      .partition_keys = ToTexts(entry.partition_keys), .options = entry.options, .comment = entry.comment};
  for (const ast::ColumnDefinition& column : entry.schema.columns) {
    table.columns.push_back({.kind = column.kind,
                             .name = column.name.text,
                             .type = column.type,
                             .expression = column.computed.as_written,
                             .metadata_key = column.metadata_key,
                             .is_virtual = column.is_virtual,
                             .comment = column.comment});
  }
  if (const auto& watermark = entry.schema.watermark)
    table.watermark = {watermark->column.text, watermark->strategy.as_written};
  if (const auto& key = entry.schema.primary_key) table.primary_key = {key->constraint, ToTexts(key->columns)};
  if (const auto& distribution = entry.distribution) {
    table.distribution = {distribution->algorithm, ToTexts(distribution->columns), distribution->buckets};
  }
  if (entry.IsView()) table.view = {entry.sql, entry.home.catalog, entry.home.database};
  return table;
}

void AddOptions(const std::vector<ast::Option>& options, OptionMap& to) {
  for (const ast::Option& option : options) to[option.key.text] = option.value;
}

}  // namespace millrace::planner
