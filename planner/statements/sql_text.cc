#include <fmt/format.h>

#include "functions/typing.h"
#include "planner/diagnostics.h"
#include "planner/statements/statements.h"

namespace millrace::planner {
namespace {

using ColumnKind = ast::ColumnDefinition::Kind;

std::string InParentheses(const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines) text += (text.empty() ? "  " : ",\n  ") + line;
  return "(\n" + text + "\n)";
}

std::string NameList(std::span<const ast::Name> names) {
  std::string text;
  for (const ast::Name& name : names) text += (text.empty() ? "" : ", ") + QuoteIdentifier(name.text);
  return "(" + text + ")";
}

// With every length spelled out, as TYPEOF gives it.
std::string TypeSql(const Type& type) {
  const ExprPtr name = FoldConstants(MakeCall("TYPEOF", {MakeColumnRef(0, type), MakeBoolean(true)}), {});
  return std::string(name->literal->GetBytes(0));
}

std::string ColumnSql(const ast::ColumnDefinition& column) {
  std::string text = QuoteIdentifier(column.name.text) + " ";
  text += column.kind == ColumnKind::kComputed ? "AS " + column.computed.sql : TypeSql(column.type);
  if (column.kind == ColumnKind::kMetadata) text += " METADATA";
  if (column.metadata_key) text += " FROM " + QuoteString(*column.metadata_key);
  if (column.is_virtual) text += " VIRTUAL";
  if (column.comment) text += " COMMENT " + QuoteString(*column.comment);
  return text;
}

std::string CommentLine(const std::optional<std::string>& comment) {
  return comment && !comment->empty() ? "COMMENT " + QuoteString(*comment) + "\n" : "";
}

std::string DistributionLine(const ast::Distribution& distribution) {
  std::string text = "DISTRIBUTED";
  if (!distribution.columns.empty()) text += " BY " + distribution.algorithm + NameList(distribution.columns);
  if (distribution.buckets) text += fmt::format(" INTO {} BUCKETS", *distribution.buckets);
  return text + "\n";
}

std::string TableBody(const CatalogEntry& table) {
  const ast::Schema& schema = table.schema;
  std::vector<std::string> lines;
  for (const ast::ColumnDefinition& column : schema.columns) lines.push_back(ColumnSql(column));
  if (schema.watermark) {
    lines.push_back(fmt::format("WATERMARK FOR {} AS {}", QuoteIdentifier(schema.watermark->column.text),
                                schema.watermark->strategy.sql));
  }
  if (schema.primary_key) {
    lines.push_back(fmt::format("CONSTRAINT {} PRIMARY KEY {} NOT ENFORCED",
                                QuoteIdentifier(schema.primary_key->constraint),
                                NameList(schema.primary_key->columns)));
  }
  std::string text = InParentheses(lines) + "\n" + CommentLine(table.comment);
  if (table.distribution) text += DistributionLine(*table.distribution);
  if (!table.partition_keys.empty()) text += "PARTITIONED BY " + NameList(table.partition_keys) + "\n";
  return text + OptionsClause(table.options);
}

std::string ViewBody(const CatalogEntry& view) {
  std::vector<std::string> names;
  for (const ast::ColumnDefinition& column : view.schema.columns) names.push_back(QuoteIdentifier(column.name.text));
  return InParentheses(names) + "\n" + CommentLine(view.comment) + "AS " + MaskSecrets(view.sql) + "\n";
}

}  // namespace

std::string ShownValue(std::string_view key, std::string_view value) {
  const bool only_names_one = value.starts_with("${secret:") && value.find('}') + 1 == value.size();
  return IsSecretKey(key) && !only_names_one ? std::string(kMasked) : MaskSecrets(value);
}

std::string OptionsClause(const OptionMap& options) {
  std::vector<std::string> lines;
  for (const auto& [key, value] : options)
    lines.push_back(QuoteString(key) + " = " + QuoteString(ShownValue(key, value)));
  return lines.empty() ? "" : "WITH " + InParentheses(lines) + "\n";
}

std::string ShowCreate(const CatalogEntry& entry) {
  return fmt::format("CREATE {}{} {} {}", entry.temporary ? "TEMPORARY " : "", entry.IsView() ? "VIEW" : "TABLE",
                     entry.name.ToSql(), entry.IsView() ? ViewBody(entry) : TableBody(entry));
}

std::string ShowCreateCatalog(const std::string& name, const NamespaceInfo& info) {
  return "CREATE CATALOG " + QuoteIdentifier(name) + "\n" + CommentLine(info.comment) + OptionsClause(info.options);
}

}  // namespace millrace::planner
