#pragma once

#include <string_view>

#include "planner/parser/statement.h"

namespace millrace::planner {

// Parses one statement, with or without its semicolon. Throws kQuery for a syntax error, and kUnsupported for a kind
// of statement that Millrace lacks.
ast::Statement Parse(std::string_view sql);
// Parses the expression of a computed column or of a watermark.
ast::StoredExpr ParseStoredExpr(std::string_view sql);

}  // namespace millrace::planner
