#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "core/data/type.h"

namespace millrace::connectors {

inline std::optional<uint32_t> FindField(std::span<const Field> fields, std::string_view name) {
  for (uint32_t i = 0; i < fields.size(); ++i) {
    if (fields[i].name == name) return i;
  }
  return std::nullopt;
}

}  // namespace millrace::connectors
