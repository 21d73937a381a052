#pragma once

#include "client/engine.h"

namespace millrace {

// Serves a program that runs SQL through this process, as the Python package does, on a socket that it has inherited.
// Returns when the program closes the socket. docs/contributing/helper-protocol.md has the messages.
void ServeDriver(Engine& engine, int socket, bool is_cluster);

}  // namespace millrace
