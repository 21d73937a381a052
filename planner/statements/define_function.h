#pragma once

#include "planner/catalog/functions.h"
#include "planner/sql_session.h"

namespace millrace::planner {

// CREATE, ALTER and DROP FUNCTION.
void DefineFunction(const ast::FunctionStatement& statement, const LibraryAccess& access, Functions& functions);

// Puts the libraries that the statement has used into its job.
void ShipLibraries(Functions& functions, PlannedStatement& planned);

}  // namespace millrace::planner
