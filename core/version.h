#pragma once

#include <string_view>

namespace millrace {

// The processes of a cluster must agree on it, because messages between them are not a stored format.
inline constexpr std::string_view kVersion = "0.2.0";

// The release of Flink whose SQL and routes Millrace follows.
inline constexpr std::string_view kFlinkVersion = "2.2.0";

}  // namespace millrace
