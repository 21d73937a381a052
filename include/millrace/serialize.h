#pragma once

#include "types.h"

// Values of the types in types.h as bytes. Accumulators are checkpointed in this form, so it never changes: numbers
// are little-endian, a string or a container follows its 32-bit size, and an optional follows a byte that is 0 or 1.
namespace millrace::inline v1 {
namespace detail {

template <typename T>
void Save(const T& value, std::string& out) {
  static_assert(!OneOf<T, std::string_view, const char*>, "what is saved must own its text: use std::string");
  if constexpr (kIs<T, std::optional>) {
    Save(value.has_value(), out);
    if (value) Save(*value, out);
  } else if constexpr (Record<T>) {
    ForEachField(value, [&](size_t, const auto& field) { Save(field, out); });
  } else if constexpr (OneOf<T, std::string, Bytes>) {
    Save(static_cast<uint32_t>(value.size()), out);
    out.append(reinterpret_cast<const char*>(value.data()), value.size());
  } else if constexpr (Container<T>) {
    Save(static_cast<uint32_t>(value.size()), out);
    for (const typename T::value_type& element : value) Save(element, out);
  } else {
    static_assert(std::is_arithmetic_v<T> || IsDecimal<T> || OneOf<T, LocalDate, LocalDateTime, Instant>,
                  "this type cannot be saved: a struct needs MILLRACE_FIELDS, or its own Save and Load");
    out.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
}

[[noreturn]] inline void ThrowMisfit() {
  throw std::runtime_error("the saved bytes do not fit the fields of their type");
}

inline std::string_view Take(std::string_view& in, size_t count) {
  if (count > in.size()) ThrowMisfit();
  const std::string_view taken = in.substr(0, count);
  in.remove_prefix(count);
  return taken;
}

template <typename T>
void Load(std::string_view& in, T& value) {
  if constexpr (kIs<T, std::optional>) {
    if (Take(in, 1)[0] != 0) {
      Load(in, value.emplace());
    } else {
      value.reset();
    }
  } else if constexpr (Record<T>) {
    ForEachField(value, [&](size_t, auto& field) { Load(in, field); });
  } else if constexpr (OneOf<T, std::string> || Container<T>) {
    uint32_t size = 0;
    Load(in, size);
    if constexpr (OneOf<T, std::string, Bytes>) {
      const std::string_view bytes = Take(in, size);
      value.assign(bytes.begin(), bytes.end());
    } else {
      for (value.clear(); size > 0; --size) {
        typename ElementOf<T>::Type element{};
        Load(in, element);
        value.insert(value.end(), std::move(element));
      }
    }
  } else {
    std::memcpy(static_cast<void*>(&value), Take(in, sizeof value).data(), sizeof value);
  }
}

template <typename T>
void LoadAll(std::string_view in, T& value) {
  Load(in, value);
  if (!in.empty()) ThrowMisfit();
}

// A quick estimate, which takes a container's first element for all of them.
template <typename T>
size_t HeapBytes(const T& value) {
  size_t bytes = 0;
  if constexpr (kIs<T, std::optional>) {
    bytes = value ? HeapBytes(*value) : 0;
  } else if constexpr (Record<T>) {
    ForEachField(value, [&](size_t, const auto& field) { bytes += HeapBytes(field); });
  } else if constexpr (OneOf<T, std::string> || Container<T>) {
    constexpr size_t kEach = sizeof(typename T::value_type) + (kIs<T, std::map> ? 4 * sizeof(void*) : 0);
    bytes = value.empty() ? 0 : value.size() * (kEach + HeapBytes(*value.begin()));
  }
  return bytes;
}

}  // namespace detail

template <typename T>
Bytes Serialize(const T& value) {
  std::string bytes;
  detail::Save(value, bytes);
  return {bytes.begin(), bytes.end()};
}

// Throws std::runtime_error if the bytes are not those of a T.
template <typename T>
T Deserialize(const Bytes& bytes) {
  T value{};
  detail::LoadAll({reinterpret_cast<const char*>(bytes.data()), bytes.size()}, value);
  return value;
}

}  // namespace millrace::inline v1
