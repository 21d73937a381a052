#include "core/data/content_index.h"

#include "core/ids.h"

namespace millrace {
namespace {

std::string IndexPrefixOf(std::string_view content) {
  const uint64_t hash = HashBytes(content);
  return std::string(1, '\0').append(reinterpret_cast<const char*>(&hash), sizeof(hash));
}

}  // namespace

void ContentIndex::Add(std::string_view content, std::string_view tag) {
  const std::string added = IndexPrefixOf(content).append(tag);
  items_.Insert(items_.PartitionPoint([&](std::string_view item) { return item < added; }), added);
}

std::optional<std::string> ContentIndex::Take(std::string_view content,
                                              absl::FunctionRef<bool(std::string_view)> accept) {
  const std::string prefix = IndexPrefixOf(content);
  size_t position = items_.PartitionPoint([&](std::string_view item) { return item < prefix; });
  for (; position < items_.size() && items_[position].starts_with(prefix); ++position) {
    std::string tag(items_[position].substr(prefix.size()));
    if (!accept(tag)) continue;
    items_.Erase(position);
    return tag;
  }
  return std::nullopt;
}

}  // namespace millrace
