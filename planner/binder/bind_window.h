#pragma once

#include "planner/binder/block.h"
#include "planner/plan/aggregate/aggregate.h"

namespace millrace::planner {

bool IsWindowCall(const ast::Expr& call);
// Whether the name is that of TUMBLE_START or one of its kin.
bool IsGroupWindowPart(std::string_view function);

// TUMBLE, HOP, CUMULATE or SESSION in FROM.
Relation BindWindowFunction(const ast::Expr& call, const Environment& env);

struct GroupWindow {
  std::optional<WindowFiring> firing;
  std::string kept_open_by;  // The clause after which rows may come at any time, so that no window closes. Or empty.
};

// Binds a window in GROUP BY. Adds the window's three columns to the block's input, and lets its expressions call
// TUMBLE_START and the like. Sessions are kept for each value of `partition`.
GroupWindow BindGroupWindow(const ast::Expr& call, const ColumnList& partition, Block& block);

// Throws unless the column is a time attribute, and blames the clause that lost it if there is one. `user` is what
// needs it.
void RequireTimeAttribute(const PlanColumn& column, SourceSpan where, std::string_view user);

}  // namespace millrace::planner
