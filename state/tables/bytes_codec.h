#pragma once

#include <memory>
#include <string>

#include "state/tables/entry_map.h"

namespace millrace {

// For entries whose value is a std::string.
class BytesCodec final : public EntryCodec {
 public:
  size_t size() const override { return sizeof(std::string); }
  bool owns_memory() const override { return true; }
  void Create(std::byte* value) const override { new (value) std::string(); }
  void Destroy(std::byte* value) const override { std::destroy_at(reinterpret_cast<std::string*>(value)); }
  size_t HeapBytes(const std::byte* value) const override { return Text(value).capacity(); }
  void Prefetch(std::byte* value) const override { __builtin_prefetch(Text(value).data()); }
  void Save(const std::byte* value, Buffer& out) const override { out.Append(Text(value)); }
  void Load(ByteReader& in, std::byte* value) const override { *reinterpret_cast<std::string*>(value) = in.rest(); }

 private:
  static const std::string& Text(const std::byte* value) { return *reinterpret_cast<const std::string*>(value); }
};

}  // namespace millrace
