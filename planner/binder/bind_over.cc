#include "planner/binder/block.h"
#include "planner/diagnostics.h"

namespace millrace::planner {

ExprPtr BindOverCall(const ast::Expr& call, Block&, const Clause&) { RefuseUnsupported(call.span, "OVER"); }

void ResolveOverCalls(Block&, ExprList&) {}

}  // namespace millrace::planner
