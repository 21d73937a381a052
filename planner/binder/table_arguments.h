#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "planner/binder/environment.h"

// The arguments of the built-in functions that take a table: windows, TO_CHANGELOG and FROM_CHANGELOG.
namespace millrace::planner {

// The call's arguments in the order of `parameters`, whether they are given by position or by name. The first
// `required` must be given, and any other that is left out is null.
std::vector<const ast::Expr*> ArrangeArguments(const ast::Expr& call, std::span<const std::string_view> parameters,
                                               size_t required);

// The rows of an argument that is `TABLE name` or a query.
NodePtr BindTableArgument(const ast::Expr& argument, const ast::Expr& call, const Environment& env);

}  // namespace millrace::planner
