#pragma once

#include <string>

// A secret may stand in a path, a host or a user's name, which libraries and servers quote when they refuse it. So
// every Error and every line of the log is cleared of the secrets that this process has looked up.
namespace millrace {

// From now on, `stand_in` is shown for `value`. One of under four bytes would match all over ordinary text, and is
// left.
void HideValue(const std::string& value, const std::string& stand_in);

std::string WithoutHiddenValues(std::string text);

}  // namespace millrace
