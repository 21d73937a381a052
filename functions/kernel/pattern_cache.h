#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace millrace::functions {

// The compiled forms of the strings that one argument has held lately.
class PatternCache {
 public:
  PatternCache();
  ~PatternCache();

  // P(text), valid until the next call. P must be the same type each time.
  template <typename P>
  const P& Get(std::string_view text) {
    const auto compile = [](std::string_view source) -> Pattern {
      return {new P(source), [](const void* pattern) { delete static_cast<const P*>(pattern); }};
    };
    return *static_cast<const P*>(Find(text, compile));
  }

 private:
  using Pattern = std::unique_ptr<const void, void (*)(const void*)>;
  struct Entries;

  const void* Find(std::string_view text, Pattern (*compile)(std::string_view));

  std::unique_ptr<Entries> entries_;
};

// Caches a pattern that two arguments make together. Only the latest is kept.
template <typename P>
class LastPattern {
 public:
  template <typename Compile>
  const P& Get(std::string_view first, std::string_view second, Compile compile) {
    if (!pattern_ || first != first_ || second != second_) {
      pattern_.emplace(compile());
      first_ = first;
      second_ = second;
    }
    return *pattern_;
  }

 private:
  std::string first_;
  std::string second_;
  std::optional<P> pattern_;
};

}  // namespace millrace::functions
