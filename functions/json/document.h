#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

namespace millrace::functions {

// A JSON value. What an array or an object holds follows it in memory, so it must not be copied out of its document.
struct JsonNode {
  enum class Kind : uint8_t { kNull, kBoolean, kNumber, kString, kArray, kObject };

  Kind kind = Kind::kNull;
  uint32_t extent = 1;    // This node and all below it.
  uint32_t size = 0;      // The number of elements or members.
  std::string_view text;  // A string without its escapes, or another scalar as it was written.
  std::string_view key;   // If it is a member.

  struct Iterator {
    const JsonNode& operator*() const { return *node; }
    void operator++() { node += node->extent; }
    bool operator==(const Iterator&) const = default;

    const JsonNode* node;
  };
  Iterator begin() const { return {this + 1}; }
  Iterator end() const { return {this + extent}; }

  bool IsScalar() const { return kind < Kind::kArray; }
  // The last member of that name, or null.
  const JsonNode* Member(std::string_view name) const;
};

// Reads JSON as Flink's functions do: a number keeps all its digits, and whatever follows the first value is ignored.
// It keeps its memory from text to text.
class JsonDocument {
 public:
  static constexpr size_t kMaxDepth = 1000;

  explicit JsonDocument(size_t max_depth = kMaxDepth);
  ~JsonDocument();

  // Null if the text is malformed or nests too deep. The nodes last until the next call, and refer to the text.
  const JsonNode* Parse(std::string_view text);
  // What follows the value.
  std::string_view rest() const { return rest_; }

 private:
  struct Parser;

  std::unique_ptr<Parser> parser_;
  std::string_view rest_;
};

}  // namespace millrace::functions
