#pragma once

#include <cstdint>
#include <string_view>

#include "connectors/formats/avro/schema.h"
#include "core/data/buffer.h"

// The pieces of Avro's binary encoding.
namespace millrace::connectors::avro {

// Thrown for bytes that do not fit the schema. Whoever knows the column and the record makes an Error of it.
struct Malformed {
  std::string why;
  std::string path;
};

inline void AppendLong(int64_t value, Buffer& out) {
  out.AppendVarint(static_cast<uint64_t>(value) << 1 ^ static_cast<uint64_t>(value >> 63));
}

inline void AppendSizedBytes(std::string_view bytes, Buffer& out) {
  AppendLong(static_cast<int64_t>(bytes.size()), out);
  out.Append(bytes);
}

// No length or count in the bytes makes it allocate, or work for longer than their size warrants.
class Input {
 public:
  explicit Input(std::string_view bytes = {}) : at_(bytes.data()), end_(at_ + bytes.size()) {}

  std::string_view rest() const { return {at_, end_}; }

  int64_t Long() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const auto byte = static_cast<uint8_t>(*Take(1).data());
      value |= uint64_t{byte & 0x7Fu} << shift;
      if (byte < 0x80) return static_cast<int64_t>(value >> 1 ^ (0 - (value & 1)));
    }
    Fail("a number is longer than 64 bits");
  }

  std::string_view Take(uint64_t size) {
    if (size > static_cast<uint64_t>(end_ - at_)) [[unlikely]] {
      Fail("it ends too early, or a length is wrong");
    }
    return {std::exchange(at_, at_ + size), size};
  }

  std::string_view Bytes() { return Take(Long()); }

  template <typename T>
  T Fixed() {
    T value;
    std::memcpy(&value, Take(sizeof(T)).data(), sizeof(T));
    return value;
  }

  // The number of a union's branch or of an enum's symbol.
  size_t Choice(size_t choices) {
    const auto choice = static_cast<uint64_t>(Long());
    if (choice >= choices) [[unlikely]] {
      Fail("it picks a branch or a symbol that the schema lacks");
    }
    return choice;
  }

  // How many items the next block of an array or a map has: 0 after the last.
  uint64_t Block(const Node& collection);
  void Skip(const Node& type, int depth = 0);

  [[noreturn]] static void Fail(std::string_view why);

 private:
  const char* at_;
  const char* end_;
  uint64_t empty_items_left_ = 1 << 16;
};

}  // namespace millrace::connectors::avro
