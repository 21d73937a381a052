#include "planner/catalog/schema.h"

#include <fmt/format.h>

#include <algorithm>

#include "planner/diagnostics.h"

namespace millrace::planner {

std::optional<size_t> FindSchemaColumn(const ast::Schema& schema, std::string_view name) {
  for (size_t i = 0; i < schema.columns.size(); ++i) {
    if (schema.columns[i].name.text == name) return i;
  }
  return std::nullopt;
}

size_t GetSchemaColumn(const ast::Schema& schema, const ast::Name& name) {
  if (const std::optional<size_t> found = FindSchemaColumn(schema, name.text)) return *found;
  std::vector<std::string> names;
  for (const ast::ColumnDefinition& column : schema.columns) names.push_back(column.name.text);
  Reject(name.span, fmt::format("the table has no column '{}'", Sample(name.text)), SuggestName(name.text, names));
}

bool HasName(std::span<const ast::Name> names, std::string_view name) {
  return std::any_of(names.begin(), names.end(), [&](const ast::Name& each) { return each.text == name; });
}

}  // namespace millrace::planner
