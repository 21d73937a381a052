#pragma once

#include <array>
#include <string>
#include <string_view>

#include "state/keyed_store.h"
#include "state/tables/sorted_table.h"

// Sort keys that begin with a time, for the rows of a SortedTable.
namespace millrace {

inline std::string TimeKey(int64_t time) {
  const uint64_t bits = __builtin_bswap64(static_cast<uint64_t>(time) ^ (uint64_t{1} << 63));
  return {reinterpret_cast<const char*>(&bits), sizeof(bits)};
}

inline int64_t TimeOfKey(std::string_view sort_key) {
  return static_cast<int64_t>(__builtin_bswap64(ByteReader(sort_key).ReadFixed<uint64_t>()) ^ (uint64_t{1} << 63));
}

// A key that sorts after all earlier ones of its time.
class NextKeyAt {
 public:
  NextKeyAt(int64_t time, KeyedStore& store) {
    CopyBytes(store.NextSequence(), CopyBytes(TimeKey(time), bytes_.data()));
  }

  std::string_view view() const { return {bytes_.data(), bytes_.size()}; }

 private:
  std::array<char, sizeof(int64_t) + KeyedStore::kSequenceBytes> bytes_;  // Too long for a string's own room.
};

}  // namespace millrace
