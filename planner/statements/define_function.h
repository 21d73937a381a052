#pragma once

#include "planner/catalog/functions.h"
#include "planner/catalog/session_code.h"
#include "planner/sql_session.h"

namespace millrace::planner {

// CREATE, ALTER and DROP FUNCTION.
void DefineFunction(const ast::FunctionStatement& statement, SessionCode& code, Functions& functions);
// ADD JAR and REMOVE JAR.
std::vector<Warning> ChangeJars(const ast::JarStatement& statement, SessionCode& code);

// Puts the libraries that the statement has used into its job, and the names of its jars and Python files.
void ShipCode(Functions& functions, SessionCode& code, PlannedStatement& planned);

}  // namespace millrace::planner
