#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "functions/json/document.h"

namespace millrace::connectors::json {

// A copy of a small JsonDocument that outlives its text, such as a schema or the answer of a server. Members keep their
// order, and numbers their digits.
struct Tree {
  using Kind = functions::JsonNode::Kind;
  static constexpr size_t kMaxDepth = 500;

  // Nothing if the text is not JSON, or nests too deep.
  static std::optional<Tree> Parse(std::string_view text);

  // The member of an object, or null.
  const Tree* Find(std::string_view name) const;
  // The text of a member, which is empty if there is none.
  std::string_view TextOf(std::string_view name) const;
  // As JSON, without spaces.
  std::string ToString() const;

  Kind kind = Kind::kNull;
  std::string key;   // If it is the member of an object.
  std::string text;  // A scalar's text. A string has no quotes or escapes.
  std::vector<Tree> items;
};

}  // namespace millrace::connectors::json
