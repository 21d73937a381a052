#pragma once

#include <bit>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <type_traits>
#include <utility>

namespace millrace {

static_assert(std::endian::native == std::endian::little, "stored formats hold numbers as they lie in memory");

// As memcpy, and returns the end of the copy. Most strings of a row are short, and a call costs more than their bytes.
inline char* CopyBytes(std::string_view bytes, char* to) {
  const size_t size = bytes.size();
  // The two pieces overlap unless the size is twice theirs.
  const auto copy_both_ends = [&](size_t piece) {
    std::memcpy(to, bytes.data(), piece);
    std::memcpy(to + size - piece, bytes.data() + size - piece, piece);
  };
  if (size > 32) {
    std::memcpy(to, bytes.data(), size);
  } else if (size >= 16) {
    copy_both_ends(16);
  } else if (size >= 8) {
    copy_both_ends(8);
  } else if (size >= 4) {
    copy_both_ends(4);
  } else if (size > 0) {
    copy_both_ends(1);
    to[size / 2] = bytes[size / 2];
  }
  return to + size;
}

inline size_t VarintLength(uint64_t value) { return (std::bit_width(value | 1) + 6) / 7; }

// Returns the end of what it has written.
inline char* WriteVarint(uint64_t value, char* to) {
  for (; value >= 0x80; value >>= 7) *to++ = static_cast<char>(value | 0x80);
  *to++ = static_cast<char>(value);
  return to;
}

// Growable bytes, aligned for any number. Unlike a vector, it does not zero what it grows by.
class Buffer {
 public:
  Buffer() = default;
  Buffer(const Buffer&) = delete;
  Buffer(Buffer&& other) noexcept { Swap(other); }
  Buffer& operator=(Buffer other) noexcept {
    Swap(other);
    return *this;
  }
  ~Buffer() { std::free(data_); }

  char* data() { return data_; }
  const char* data() const { return data_; }
  size_t size() const { return size_; }
  size_t capacity() const { return capacity_; }
  std::string_view view() const { return {data_, size_}; }

  void Reserve(size_t bytes) {
    if (bytes > capacity_) [[unlikely]] {
      Grow(bytes);
    }
  }
  void Resize(size_t bytes) {
    Reserve(bytes);
    size_ = bytes;
  }
  void Clear() { size_ = 0; }

  // Adds bytes for the caller to fill.
  char* Extend(size_t bytes) {
    Resize(size_ + bytes);
    return data_ + size_ - bytes;
  }
  void Append(std::string_view bytes) { CopyBytes(bytes, Extend(bytes.size())); }
  void Append(char byte) { *Extend(1) = byte; }
  template <typename T>
  void AppendFixed(const T& value) {
    static_assert(std::is_trivially_copyable_v<T>);
    std::memcpy(Extend(sizeof(T)), &value, sizeof(T));
  }
  void AppendVarint(uint64_t value) {
    for (; value >= 0x80; value >>= 7) Append(static_cast<char>(value | 0x80));
    Append(static_cast<char>(value));
  }
  void AppendSized(std::string_view bytes) {
    AppendVarint(bytes.size());
    Append(bytes);
  }

 private:
  void Grow(size_t bytes);
  void Swap(Buffer& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }

  char* data_ = nullptr;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

// Reads what a Buffer's Append calls wrote. Throws Error rather than read past the end.
class ByteReader {
 public:
  ByteReader() = default;
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  std::string_view rest() const { return rest_; }
  bool AtEnd() const { return rest_.empty(); }

  std::string_view Read(size_t bytes) {
    if (bytes > rest_.size()) [[unlikely]] {
      ThrowTruncated();
    }
    const std::string_view taken(rest_.data(), bytes);
    rest_.remove_prefix(bytes);
    return taken;
  }
  template <typename T>
  T ReadFixed() {
    T value;
    std::memcpy(&value, Read(sizeof(T)).data(), sizeof(T));
    return value;
  }
  uint64_t ReadVarint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const auto byte = ReadFixed<uint8_t>();
      value |= uint64_t{byte & 0x7Fu} << shift;
      if (byte < 0x80) return value;
    }
    ThrowTruncated();
  }
  std::string_view ReadSized() { return Read(ReadVarint()); }

 private:
  [[noreturn]] static void ThrowTruncated();

  std::string_view rest_;
};

}  // namespace millrace
