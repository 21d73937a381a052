#pragma once

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/error.h"
#include "core/settings/settings.h"

namespace millrace::connectors::iceberg {

using Json = nlohmann::json;

// Throws kData for text that is not JSON, or nests too deep.
Json ParseJson(std::string_view text);
std::string ToText(const Json& json);
// Nothing for a member that is absent or null.
template <typename T>
std::optional<T> Member(const Json& object, const char* name) {
  const auto found = object.find(name);
  return found == object.end() || found->is_null() ? std::nullopt : std::optional(found->get<T>());
}
// The array or the object of that name, or an empty value.
const Json& Items(const Json& object, const char* name);
OptionMap PropertiesIn(const Json& object, const char* name);

// Runs code that takes JSON apart, and makes an Error of a member that is missing or of the wrong type.
template <typename Call>
decltype(auto) ReadingJson(std::string_view what, Call call) try {
  return call();
} catch (const Json::exception& error) {
  throw Error(Fault::kData, fmt::format("{} is malformed: {}", what, Sample(error.what(), 200)));
}

}  // namespace millrace::connectors::iceberg
