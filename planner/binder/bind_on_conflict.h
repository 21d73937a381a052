#pragma once

#include "connectors/table.h"
#include "planner/binder/environment.h"

namespace millrace::planner {

// Takes the rows that an INSERT writes, and leaves at most one for each primary key if the clause asks for that.
NodePtr BindOnConflict(const ast::OnConflict& clause, NodePtr rows, const TableDefinition& table,
                       const SinkTraits& traits, const Environment& env);

}  // namespace millrace::planner
