#pragma once

#include <string>
#include <vector>

#include "client/commands/script_runner.h"

namespace millrace {

struct JavaProgram {
  std::string jar;
  std::string main_class;  // Empty for the one that the jar's manifest names.
  std::vector<std::string> arguments;
};

// Runs the program's `main` in a JVM on this machine, with this process's standard streams, and executes its
// statements. Returns the exit status. Throws what an INSERT that it has left running fails with.
int RunJavaProgram(const JavaProgram& program, Engine& engine, const ScriptRunner::Options& options);

}  // namespace millrace
