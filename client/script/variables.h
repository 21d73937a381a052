#pragma once

#include <string>
#include <vector>

#include "core/settings/settings.h"

namespace millrace {

// The values that ${var:NAME} stands for in a script.
class Variables {
 public:
  Variables() = default;

  // The files have a NAME=VALUE on each line, and so has each definition. Of two values for a name the later counts,
  // and the definitions come last.
  Variables(const std::vector<std::string>& files, const std::vector<std::string>& definitions);

  // A value is text wherever it stands: within quotes or backticks it cannot end them, and elsewhere it becomes a
  // string literal. Throws for a variable that is not set, and names the `place` of the script and the line.
  std::string Substitute(std::string_view script, std::string_view place) const;

  // The script of a file, or of standard input for "-".
  std::string ReadScript(const std::string& path) const;

 private:
  void Define(std::string_view name, std::string_view value, std::string_view place);
  void ReadFile(const std::string& path);

  OptionMap values_;
};

}  // namespace millrace
