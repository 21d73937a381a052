#pragma once

#include <span>

#include "planner/binder/environment.h"
#include "planner/parser/ast.h"

// What the hints of a SELECT ask for. OPTIONS is read with its table, in bind_table.cc.
namespace millrace::planner {

// Rejects a hint with wrong options, and warns of one that is unknown or stands where it does not apply.
void CheckHints(const ast::Select& select, const Environment& env);
// Warns of unknown hints after a table's name.
void CheckTableHints(std::span<const ast::Hint> hints, const Environment& env);

// The time for which an operator keeps the rows of `table`: that of a STATE_TTL hint, or else the session's.
int64_t StateTtlOf(const ast::TableRef* table, const Environment& env, std::span<const ast::Hint> hints);

// How a key that has found no row is looked up again.
struct LookupRetries {
  uint32_t count = 0;
  int64_t delay_millis = 0;
};
LookupRetries LookupRetriesOf(const ast::TableRef& table, std::span<const ast::Hint> hints);

}  // namespace millrace::planner
