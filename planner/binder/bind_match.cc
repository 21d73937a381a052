#include "planner/binder/binder.h"
#include "planner/diagnostics.h"

namespace millrace::planner {

Relation BindMatchRecognize(const ast::TableRef& table, const Environment&) {
  RefuseUnsupported(table.span, "MATCH_RECOGNIZE");
}

}  // namespace millrace::planner
