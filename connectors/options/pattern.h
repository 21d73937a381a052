#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "connectors/options/options.h"

namespace re2 {
class RE2;
}

namespace millrace::connectors {

// A regular expression from an option, which must match the whole of a name. Cheap to copy.
class Pattern {
 public:
  // Nothing if the option is not set.
  static std::optional<Pattern> FromOption(Options& options, std::string_view key);
  static Pattern Exactly(std::string_view name);

  bool Matches(std::string_view name) const;
  const std::string& text() const;

 private:
  std::shared_ptr<const re2::RE2> compiled_;
};

}  // namespace millrace::connectors
