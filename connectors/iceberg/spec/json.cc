#include "connectors/iceberg/spec/json.h"

namespace millrace::connectors::iceberg {
namespace {

// The library copies and prints by recursion.
constexpr int kDeepestJson = 400;

bool NestsTooDeep(std::string_view text) {
  int depth = 0;
  bool is_in_string = false;
  for (size_t at = 0; at < text.size() && depth <= kDeepestJson; ++at) {
    const char character = text[at];
    if (character == '"') is_in_string = !is_in_string;
    if (character == '\\') ++at;
    if (!is_in_string) depth += (character == '{' || character == '[') - (character == '}' || character == ']');
  }
  return depth > kDeepestJson;
}

}  // namespace

Json ParseJson(std::string_view text) {
  Json json = NestsTooDeep(text) ? Json() : Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (json.is_structured()) return json;
  throw Error(Fault::kData, "it is not JSON, ends too early, or nests too deep");
}

std::string ToText(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

const Json& Items(const Json& object, const char* name) {
  static const Json kNone;
  const auto found = object.find(name);
  return found != object.end() ? *found : kNone;
}

OptionMap PropertiesIn(const Json& object, const char* name) {
  OptionMap properties;
  for (const auto& each : Items(object, name).items()) {
    if (each.value().is_string()) properties.emplace(each.key(), each.value().get<std::string>());
  }
  return properties;
}

}  // namespace millrace::connectors::iceberg
