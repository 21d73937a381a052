#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/settings/settings.h"

namespace millrace {

struct Finding {
  enum class Severity : uint8_t {
    kError,
    kWarning,
    kNote,  // A statement could not be checked, for a reason that has been reported.
  };

  Severity severity = Severity::kError;
  size_t script = 0;
  size_t offset = 0;  // In that script.
  std::string message;
  std::string hint;
};

// Plans the scripts' statements in one new session, and goes on after errors. It starts no job and reaches no outside
// system. Findings are in the order of the text. Without `loads_libraries`, it runs none of a script's code either.
std::vector<Finding> CheckScripts(std::span<const std::string_view> scripts, const Settings& settings,
                                  bool loads_libraries);

}  // namespace millrace
