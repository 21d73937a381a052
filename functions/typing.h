#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "functions/expr.h"

// Flink's typing rules. Errors thrown here have no place; the binder adds it.
namespace millrace {

// Picks the overload, casts the arguments to it, and derives the result's type and nullability. `name` is in
// capitals. Throws kQuery for wrong arguments or an unknown name, with a suggestion, and kUnsupported for a function
// that only Flink has.
//
// Syntax is spelled as calls too:
//   + - * / % || = <> < <= > >=        two operands; + and - also take one
//   AND, OR                            two or more
//   NOT, IS NULL, IS NOT NULL, IS TRUE, IS NOT TRUE, IS FALSE, IS NOT FALSE
//   IS DISTINCT FROM, IS NOT DISTINCT FROM
//   IN(value, candidate, ...)
//   LIKE(text, pattern[, escape]), SIMILAR TO(text, pattern[, escape])
//   CASE(condition, result, ..., otherwise)
//   ITEM(array or map, index or key), ARRAY(...), MAP(key, value, ...), ROW(...)
// A keyword argument is a string literal in capitals, in the place where SQL writes it: EXTRACT('YEAR', ts),
// FLOOR(ts, 'DAY'), TIMESTAMPADD('HOUR', n, ts), TRIM('BOTH', characters, text). SUBSTRING, POSITION and OVERLAY take
// their operands in the order written.
ExprPtr MakeCall(std::string_view name, std::vector<ExprPtr> args);

// CAST, whose result is nullable if the value is, and TRY_CAST. Both throw if no such cast exists. MakeCast returns
// the value itself if there is nothing to do.
ExprPtr MakeCast(ExprPtr value, const Type& to);
ExprPtr MakeTryCast(ExprPtr value, const Type& to);

// The type that CASE, UNION and VALUES bring their branches to, if there is one.
std::optional<Type> CommonType(std::span<const Type> types);
// Whether INSERT may write a value to a column without an explicit cast.
bool IsAssignable(const Type& from, const Type& to);

// Whether the same row always gives the same value.
bool IsDeterministic(const Expr& expr);

std::vector<std::string> ScalarFunctionNames();

}  // namespace millrace
