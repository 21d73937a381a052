#pragma once

#include <string>
#include <vector>

#include "core/settings/settings.h"

namespace millrace {

struct TestArguments {
  std::vector<std::string> cases;  // Folders.
  std::string junit_file;
};

// `millrace test`. `name` is that of the script, for the report. Returns whether every case has passed.
bool TestScript(const std::string& name, const std::vector<std::string>& scripts, const TestArguments& arguments,
                const Settings& settings);

}  // namespace millrace
