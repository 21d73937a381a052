#pragma once

#include "client/engine.h"

namespace millrace {

// Serves a program that runs SQL through this process, until it closes its end or a signal asks for a stop. Returns the
// INSERTs of whose end it has not been told. docs/contributing/helper-protocol.md has the messages.
std::vector<ResultHeader> ServeDriver(Engine& engine, int requests, int replies);

// For the Python package, on a socket that this process has inherited. The package waits for its jobs itself.
void ServePythonProgram(Engine& engine, int socket, bool is_cluster);

}  // namespace millrace
