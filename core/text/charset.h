#pragma once

#include <string>
#include <string_view>

#include "core/data/buffer.h"

namespace millrace {

// Converts between UTF-8 and a character set that has one of Java's names.
class Charset {
 public:
  static bool Exists(const std::string& name);

  // Requires that it exists.
  explicit Charset(const std::string& name);
  Charset(const Charset&) = delete;
  ~Charset();

  // As in Java, bytes that spell no character become U+FFFD, and a character that the set lacks becomes '?'.
  void Decode(std::string_view bytes, Buffer& out);
  void Encode(std::string_view text, Buffer& out);

 private:
  void* to_utf8_;
  void* from_utf8_;
  bool marks_byte_order_;
};

}  // namespace millrace
