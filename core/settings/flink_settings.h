#pragma once

#include <optional>
#include <string_view>

#include "core/error.h"

// Flink's settings that Millrace does not implement.
namespace millrace {

// Why such a setting cannot be passed over, if that could change a result.
std::optional<Error> RefusalOfSetting(std::string_view key, std::string_view value);

// Whether the setting is taken only with the value that says what Millrace does anyway.
bool IsFixedSetting(std::string_view key);

}  // namespace millrace
