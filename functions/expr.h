#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/data/column.h"

namespace millrace {

struct Expr;
using ExprPtr = std::shared_ptr<const Expr>;

// A typed expression over the columns of one batch. Immutable. Its members are all that a job graph stores, so they
// must be enough to find a call's kernel again.
struct Expr {
  enum class Kind : uint8_t { kColumn, kLiteral, kField, kCall };

  Kind kind = Kind::kLiteral;
  Type type;
  uint32_t index = 0;         // kColumn: in the batch. kField: in the ROW that args[0] gives.
  ColumnPtr literal;          // kLiteral: one row.
  std::string function;       // kCall: in capitals.
  std::vector<ExprPtr> args;  // Already cast to what the function takes.
  uint32_t depth = 1;         // Kept by the functions below, to enforce kMaxExprDepth. It need not be stored.
};

// Deeper expressions are refused, so that code may recurse over one. AND and OR take any number of operands.
inline constexpr size_t kMaxExprDepth = 500;

ExprPtr MakeColumnRef(uint32_t index, Type type);
ExprPtr MakeLiteral(ColumnPtr value);  // NOT NULL unless the value is NULL.
ExprPtr MakeNull(const Type& type);
ExprPtr MakeBoolean(bool value);
ExprPtr MakeInt(int32_t value);
ExprPtr MakeString(std::string_view value);  // CHAR(n), as a SQL literal is.
ExprPtr MakeFieldAccess(ExprPtr row, uint32_t index);
// A call as it stands. MakeCall is the way to get one whose types are right.
ExprPtr MakeTypedCall(std::string_view function, Type type, std::vector<ExprPtr> args);
// A copy with other arguments of the same types.
ExprPtr WithArgs(const Expr& expr, std::vector<ExprPtr> args);

// The name of a function as people know it. That of a user-defined one has a key after it, to find its code by.
inline std::string_view DisplayName(std::string_view function) { return function.substr(0, function.rfind('@')); }

bool SameExpr(const Expr& left, const Expr& right);
// For EXPLAIN. `column_names` names the columns of the batch.
std::string ToSql(const Expr& expr, std::span<const std::string> column_names);

}  // namespace millrace
