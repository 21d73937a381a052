#pragma once

#include <cstdint>
#include <string_view>

#include "core/buffer.h"

namespace millrace::connectors {

// Every snapshot begins with the name of its kind and a version. docs/connectors.md describes what follows.
struct StateFormat {
  std::string_view kind;
  uint8_t version = 1;

  Buffer Begin() const;
  // A reader that stands after the header. Throws Error for a snapshot of another kind or of a later version.
  ByteReader Open(std::string_view snapshot) const;
  // Of a snapshot that Open takes.
  static uint8_t VersionOf(std::string_view snapshot);
};

}  // namespace millrace::connectors
