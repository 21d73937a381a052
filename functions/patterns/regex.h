#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

namespace millrace::functions {

// A regular expression with Java's meaning. It holds its latest match, so it is used by one thread.
class Regex {
 public:
  // Throws kUnsupported for a pattern that is valid in Java and cannot keep its meaning.
  explicit Regex(std::string_view pattern);
  Regex(Regex&&) noexcept;
  ~Regex();

  // The rest requires a valid pattern.
  bool valid() const { return compiled_ != nullptr; }
  bool HasGroup(int64_t index) const;  // Group 0 is the whole match.

  // Throws kData if the search backtracks without end.
  bool Find(std::string_view text, size_t from = 0) const;
  // The match after the latest, in the same text.
  bool FindNext(std::string_view text) const;

  // The bounds of the latest match, in bytes.
  size_t begin() const { return offsets_[0]; }
  size_t end() const { return offsets_[1]; }
  std::optional<std::string_view> Group(std::string_view text, size_t index) const;

 private:
  struct Compiled;

  std::unique_ptr<Compiled> compiled_;
  const size_t* offsets_ = nullptr;
};

}  // namespace millrace::functions
