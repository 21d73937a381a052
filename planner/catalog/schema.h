#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "planner/parser/statement.h"

namespace millrace::planner {

std::optional<size_t> FindSchemaColumn(const ast::Schema& schema, std::string_view name);
// Throws an error that suggests the nearest name.
size_t GetSchemaColumn(const ast::Schema& schema, const ast::Name& name);

bool HasName(std::span<const ast::Name> names, std::string_view name);

}  // namespace millrace::planner
