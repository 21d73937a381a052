#include "functions/kernel/pattern_cache.h"

#include <map>
#include <string>

namespace millrace::functions {

struct PatternCache::Entries {
  static constexpr size_t kLimit = 256;

  std::map<std::string, Pattern, std::less<>> patterns;
};

PatternCache::PatternCache() : entries_(std::make_unique<Entries>()) {}
PatternCache::~PatternCache() = default;

const void* PatternCache::Find(std::string_view text, Pattern (*compile)(std::string_view)) {
  auto& patterns = entries_->patterns;
  if (const auto found = patterns.find(text); found != patterns.end()) return found->second.get();
  if (patterns.size() == Entries::kLimit) patterns.clear();
  return patterns.emplace(text, compile(text)).first->second.get();
}

}  // namespace millrace::functions
