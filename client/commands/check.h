#pragma once

#include <string>
#include <vector>

#include "client/script/variables.h"
#include "core/settings/settings.h"

namespace millrace {

struct CheckArguments {
  std::vector<std::string> files;
  std::vector<std::string> init_files;  // Each file is checked as if these came before it.
  bool allows_libraries = false;
};

// `millrace check`. Prints what it finds as a compiler would. Returns whether no script has an error.
bool CheckFiles(const CheckArguments& arguments, const Settings& settings, const Variables& variables);

}  // namespace millrace
