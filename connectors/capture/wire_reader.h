#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string_view>
#include <utility>

#include "core/error.h"

namespace millrace::connectors::capture {

[[noreturn]] inline void RejectMessage(std::string_view why) {
  throw Error(Fault::kData, fmt::format("a message of the database's log is malformed: {}", why));
}

// The fields of a message. Throws kData rather than read past its end.
class WireReader {
 public:
  explicit WireReader(std::string_view bytes = {}) : rest_(bytes) {}

  std::string_view rest() const { return rest_; }
  bool AtEnd() const { return rest_.empty(); }

  std::string_view Take(uint64_t bytes) {
    if (bytes > rest_.size()) [[unlikely]] {
      RejectMessage("it ends too early");
    }
    const std::string_view taken(rest_.data(), bytes);
    rest_.remove_prefix(bytes);
    return taken;
  }
  uint8_t Byte() { return Take(1)[0]; }
  // Both take up to eight bytes.
  uint64_t BigEndian(size_t bytes) {
    uint64_t value = 0;
    for (const uint8_t byte : Take(bytes)) value = value << 8 | byte;
    return value;
  }
  uint64_t LittleEndian(size_t bytes) {
    uint64_t value = 0;
    for (int shift = 0; const uint8_t byte : Take(bytes)) value |= uint64_t{byte} << std::exchange(shift, shift + 8);
    return value;
  }
  // Up to a zero byte, which it passes.
  std::string_view Terminated() {
    const std::string_view text = Take(rest_.find('\0'));
    Take(1);
    return text;
  }
  // MySQL's integer of one, three, four or nine bytes.
  uint64_t Packed() {
    const uint8_t first = Byte();
    return first < 251 ? first : LittleEndian(first == 252 ? 2 : first == 253 ? 3 : 8);
  }

 private:
  std::string_view rest_;
};

}  // namespace millrace::connectors::capture
