#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "client/engine.h"
#include "client/output/printer.h"

namespace millrace {

struct ApplyArguments {
  std::vector<std::string> files;
  bool rebuilds = false;
  bool prunes = false;
  bool awaits_cluster = false;
};

// One file's statements, after those of the init files.
struct AppliedScript {
  std::string path;
  std::vector<std::string> texts;
};

// Opens a session with these settings.
using ConnectWith = std::function<std::unique_ptr<Engine>(const Settings&)>;

// `millrace apply`. It plans every script before it changes anything, and prints a row for each job. Returns the exit
// status.
int ApplyScripts(const std::vector<AppliedScript>& scripts, const ApplyArguments& arguments, Settings settings,
                 OutputFormat format, const ConnectWith& connect);

}  // namespace millrace
