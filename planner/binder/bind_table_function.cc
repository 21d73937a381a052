#include "planner/binder/binder.h"
#include "planner/diagnostics.h"

namespace millrace::planner {

Relation BindTableFunction(const ast::TableRef& table, const Relation&, bool, const Environment&) {
  RefuseUnsupported(table.span, table.call->text);
}

}  // namespace millrace::planner
