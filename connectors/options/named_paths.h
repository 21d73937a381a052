#pragma once

#include "connectors/options/options.h"

namespace millrace::connectors {

// Throws if an option names a file that the process's confinement keeps from scripts. Reads none of the files.
void CheckNamedPaths(const OptionMap& options, Role role);

}  // namespace millrace::connectors
