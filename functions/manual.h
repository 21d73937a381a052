#pragma once

#include <string>

namespace millrace {

// The text of docs/functions.md.
std::string FunctionManual();

}  // namespace millrace
