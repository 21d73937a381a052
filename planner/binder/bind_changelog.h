#pragma once

#include "planner/binder/environment.h"

namespace millrace::planner {

// TO_CHANGELOG or FROM_CHANGELOG.
bool IsChangelogCall(const ast::Expr& call);
Relation BindChangelogFunction(const ast::Expr& call, const Environment& env);

}  // namespace millrace::planner
