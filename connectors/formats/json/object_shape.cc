#include "connectors/formats/json/object_shape.h"

#include <algorithm>
#include <utility>

namespace millrace::connectors::json {
namespace {

constexpr size_t kMostUnwantedKeys = 256;

}  // namespace

ObjectShape::ObjectShape(std::span<const Field> fields) : most_keys_(fields.size() + kMostUnwantedKeys) {
  for (size_t i = 0; i < fields.size(); ++i) Add(fields[i].name, static_cast<int32_t>(i));
}

void ObjectShape::Find(std::string_view name, uint32_t& place) {
  uint32_t found = kStart;
  if (const auto known = places_.find(name); known != places_.end()) {
    found = known->second;
  } else if (keys_.size() < most_keys_ && name.size() < kLongestPredicted) {
    found = Add(name, kUnwanted);
  }
  keys_[place].next[1] = std::exchange(keys_[place].next[0], found);
  place = found;
}

uint32_t ObjectShape::Add(std::string_view name, int32_t field) {
  Key key{.field = field};
  const auto needs_escape = [](unsigned char c) { return c < ' ' || c == '"' || c == '\\'; };
  if (name.size() < kLongestPredicted && std::none_of(name.begin(), name.end(), needs_escape)) {
    const std::string closed = std::string(name) + '"';
    closed.copy(key.text, closed.size());
    key.quoted_length = static_cast<uint32_t>(closed.size() + 1);
    std::memset(key.masks, 0xFF, std::min(closed.size(), sizeof(key.masks)));
  }
  keys_.push_back(key);
  return places_[std::string(name)] = static_cast<uint32_t>(keys_.size() - 1);
}

}  // namespace millrace::connectors::json
