#pragma once

#include <string>
#include <type_traits>

#include "core/data/buffer.h"

// The stored form of an accumulator's members. A class that has Save and Load stores itself.
namespace millrace::functions {

template <typename T>
void SaveField(const T& field, Buffer& out) {
  if constexpr (std::is_same_v<T, int64_t>) {
    out.AppendVarint(static_cast<uint64_t>(field) << 1 ^ static_cast<uint64_t>(field >> 63));  // Short near zero.
  } else if constexpr (std::is_arithmetic_v<T>) {
    out.AppendFixed(field);
  } else if constexpr (std::is_same_v<T, std::string>) {
    out.AppendSized(field);
  } else {
    field.Save(out);
  }
}

template <typename T>
void LoadField(ByteReader& in, T& field) {
  if constexpr (std::is_same_v<T, int64_t>) {
    const uint64_t folded = in.ReadVarint();
    field = static_cast<int64_t>(folded >> 1 ^ (0 - (folded & 1)));
  } else if constexpr (std::is_same_v<T, bool>) {
    field = in.ReadFixed<uint8_t>() != 0;
  } else if constexpr (std::is_arithmetic_v<T>) {
    field = in.ReadFixed<T>();
  } else if constexpr (std::is_same_v<T, std::string>) {
    field = in.ReadSized();
  } else {
    field.Load(in);
  }
}

}  // namespace millrace::functions
