#pragma once

#include <string_view>

namespace millrace {

// Whether a statement of the script is QUIT or EXIT. SplitScript gives only the statements before that one.
bool ScriptQuits(std::string_view script);

}  // namespace millrace
