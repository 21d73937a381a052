#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "functions/expr.h"
#include "functions/typing.h"

// Helpers for the rules that type calls.
namespace millrace::functions {

using Args = std::vector<ExprPtr>;

bool AnyNullable(std::span<const ExprPtr> args);
bool IsCallOf(const Expr& expr, std::string_view function);
// "INT, STRING".
std::string TypeList(std::span<const ExprPtr> args);

[[noreturn]] void ThrowInvalid(std::string message, std::string hint = {});
[[noreturn]] void RejectArguments(std::string_view name, std::string_view usage, const Args& args,
                                  std::string hint = {});

// The DECIMAL that holds every value of an integer type. Any other type stays as it is.
Type AsDecimalType(const Type& type);

std::optional<Type> CommonTypeOf(std::span<const ExprPtr> args);
// Casts the arguments to their common type, and returns that. Nothing if there is none.
std::optional<Type> Unify(std::span<ExprPtr> args);

// The value of an expression that reads no column, unless it is NULL or of another type.
std::optional<int64_t> ConstantInteger(const ExprPtr& expr);
std::optional<std::string> ConstantString(const ExprPtr& expr);

}  // namespace millrace::functions
