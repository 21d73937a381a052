#pragma once

#include <cstdint>
#include <string>

#include "core/settings/settings.h"
#include "io/security.h"

// `millrace jobmanager` and `millrace taskmanager`. Both run until a signal asks them to stop.
namespace millrace {

struct ServerArguments {
  std::string data_directory;
  std::string bind = "127.0.0.1";
  Settings settings;
  Security security;

  int rest_port = 8081;
  int rpc_port = 6123;
  bool allows_libraries = false;

  std::string jobmanager = "127.0.0.1:6123";
  uint32_t slots = 0;  // 0 for one for each core.
  std::string host;
  int exchange_port = 0;
};

// Puts the operator's limits on paths in force. `data_directory` may be empty.
void ConfineScripts(const ServerArguments& arguments, const std::string& data_directory);
// Confines a command that runs its user's scripts itself. Without path lists, scripts may reach its state folders.
void ConfineOwnScripts(const ServerArguments& arguments);

void RunJobManager(const ServerArguments& arguments);
void RunTaskManager(const ServerArguments& arguments);

}  // namespace millrace
