#pragma once

#include <string>

namespace CLI {
class App;
}

// The bash completion and the man page are generated from the command line's definition, so they cannot fall behind.
namespace millrace {

std::string ManPage(const CLI::App& app);
std::string BashCompletion(const CLI::App& app);

}  // namespace millrace
