#pragma once

#include <memory>

#include "state/tables/entry_map.h"

namespace millrace {

// For entries whose value is a T that has HeapBytes(), Save(Buffer&) and Load(ByteReader&). If it holds any
// PagedList, it has VisitLists(ListVisitor) too.
template <typename T>
class ObjectCodec final : public EntryCodec {
 public:
  size_t size() const override { return sizeof(T); }
  bool owns_memory() const override { return true; }
  void Create(std::byte* value) const override { new (value) T(); }
  void Destroy(std::byte* value) const override { std::destroy_at(reinterpret_cast<T*>(value)); }
  size_t HeapBytes(const std::byte* value) const override { return reinterpret_cast<const T*>(value)->HeapBytes(); }
  void VisitLists([[maybe_unused]] std::byte* value, [[maybe_unused]] ListVisitor visit) const override {
    if constexpr (requires { &T::VisitLists; }) reinterpret_cast<T*>(value)->VisitLists(visit);
  }
  void Save(const std::byte* value, Buffer& out) const override { reinterpret_cast<const T*>(value)->Save(out); }
  void Load(ByteReader& in, std::byte* value) const override { reinterpret_cast<T*>(value)->Load(in); }
};

}  // namespace millrace
