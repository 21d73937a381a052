#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace millrace {

using Json = nlohmann::json;

// Messages may quote bytes that are not UTF-8.
inline std::string Dump(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

}  // namespace millrace
