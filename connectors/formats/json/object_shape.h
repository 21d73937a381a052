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
// so it remembers which key followed each, wanted or not, and tries that one before any lookup.
class ObjectShape {
 public:
  static constexpr int32_t kUnwanted = -1;
  static constexpr uint32_t kStart = 0;
  // This many bytes must be readable at a key that is passed to Predict.
  static constexpr size_t kLongestPredicted = 64;

  explicit ObjectShape(std::span<const Field> fields);

  // `key` points just after the opening quote. If it is the key expected after `place`, moves `place` to it.
  bool Predict(const char* key, uint32_t& place) const {
    const uint32_t next = keys_[place].next;
    const Key& expected = keys_[next];
    const uint64_t differences = ((Word(key, 0) & expected.masks[0]) ^ Word(expected.text, 0)) |
                                 ((Word(key, 1) & expected.masks[1]) ^ Word(expected.text, 1));
    if (differences != 0) return false;
    if (expected.quoted_length > sizeof(expected.masks) + 1 &&
        std::memcmp(key, expected.text, expected.quoted_length - 1) != 0) {
      return false;
    }
    place = next;
    return true;
  }
  // Moves `place` to the key with this unescaped name, and expects it there next time.
  void Find(std::string_view name, uint32_t& place);

  int32_t FieldAt(uint32_t place) const { return keys_[place].field; }
  // The length of a predicted key, with both of its quotes.
  uint32_t QuotedLengthAt(uint32_t place) const { return keys_[place].quoted_length; }

 private:
  // By default it matches nothing.
  struct Key {
    int32_t field = kUnwanted;
    uint32_t next = kStart;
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
