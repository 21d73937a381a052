#include "connectors/formats/map_keys.h"

#include <unordered_map>

namespace millrace::connectors {
namespace {

constexpr uint32_t kMostKeysComparedInPairs = 24;

bool HasEqualPair(const Column& keys, uint32_t begin) {
  for (uint32_t later = begin + 1; later < keys.size(); ++later) {
    for (uint32_t earlier = begin; earlier < later; ++earlier) {
      if (keys.GetBytes(earlier) == keys.GetBytes(later)) return true;
    }
  }
  return false;
}

// For each distinct key, in the order of first appearance, its last entry.
std::vector<uint32_t> LastEntries(const Column& keys, uint32_t begin) {
  std::unordered_map<std::string_view, size_t> places;
  std::vector<uint32_t> entries;
  for (uint32_t entry = begin; entry < keys.size(); ++entry) {
    const auto [place, added] = places.try_emplace(keys.GetBytes(entry), entries.size());
    if (added) entries.emplace_back();
    entries[place->second] = entry;
  }
  return entries;
}

}  // namespace

void FinishMap(Column& maps) {
  const uint32_t begin = maps.offsets()[maps.size()];
  const size_t count = maps.child(0).size() - begin;
  if (count > kMostKeysComparedInPairs || HasEqualPair(maps.child(0), begin)) {
    const std::vector<uint32_t> entries = LastEntries(maps.child(0), begin);
    for (size_t side = 0; side < 2 && entries.size() < count; ++side) {
      const ColumnPtr kept = Gather(maps.child(side), entries);
      maps.mutable_child(side).Truncate(begin);
      maps.mutable_child(side).AppendRange(*kept, 0, kept->size());
    }
  }
  maps.FinishList();
}

uint32_t FindMapKey(const Column& maps, size_t row, std::string_view key) {
  for (uint32_t entry = maps.offsets()[row]; entry < maps.offsets()[row + 1]; ++entry) {
    if (maps.child(0).GetBytes(entry) == key) return entry;
  }
  return kNoRow;
}

}  // namespace millrace::connectors
