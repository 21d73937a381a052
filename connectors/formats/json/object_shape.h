#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/data/type.h"

namespace millrace::connectors::json {

// Finds the field that each key of an object stands for. Objects of one stream mostly repeat their keys in one order,
// so it remembers which keys followed each, wanted or not, and tries those before any lookup.
class ObjectShape {
 public:
  static constexpr int32_t kUnwanted = -1;
  static constexpr uint32_t kStart = 0;
  // This many bytes must be readable at a key that is passed to Predict.
  static constexpr size_t kLongestPredicted = 64;

  explicit ObjectShape(std::span<const Field> fields);

  // `key` points just after the opening quote. If it is a key expected after `place`, moves `place` to it.
  bool Predict(const char* key, uint32_t& place) const {
    for (const uint32_t next : keys_[place].next) {
      if (!keys_[next].Matches(key)) continue;
      place = next;
      return true;
    }
    return false;
  }
  // Moves `place` to the key with this unescaped name, and expects it there next time.
  void Find(std::string_view name, uint32_t& place);

  int32_t FieldAt(uint32_t place) const { return keys_[place].field; }
  // The length of a predicted key, with both of its quotes.
  uint32_t QuotedLengthAt(uint32_t place) const { return keys_[place].quoted_length; }

 private:
  // By default it matches nothing.
  struct Key {
    bool Matches(const char* key) const {
      const uint64_t differences =
          ((Word(key, 0) & masks[0]) ^ Word(text, 0)) | ((Word(key, 1) & masks[1]) ^ Word(text, 1));
      return differences == 0 && (quoted_length <= sizeof(masks) + 1 || std::memcmp(key, text, quoted_length - 1) == 0);
    }

    int32_t field = kUnwanted;
    uint32_t next[2] = {kStart, kStart};  // There are two, since the next key may be an optional one.
    uint32_t quoted_length = 0;
    uint64_t masks[2] = {};              // Selects the bytes that the text has, among the first sixteen.
    char text[kLongestPredicted] = {1};  // The name and its closing quote.
  };

  struct NameHash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  static uint64_t Word(const char* text, size_t index) {
    uint64_t word;
    std::memcpy(&word, text + index * sizeof(word), sizeof(word));
    return word;
  }
  uint32_t Add(std::string_view name, int32_t field);

  std::vector<Key> keys_{1};
  std::unordered_map<std::string, uint32_t, NameHash, std::equal_to<>> places_;
  size_t most_keys_;
};

}  // namespace millrace::connectors::json
