#include "connectors/options/pattern.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include "core/error.h"

namespace millrace::connectors {

std::optional<Pattern> Pattern::FromOption(Options& options, std::string_view key) {
  const std::optional<std::string> text = options.Text(key);
  if (!text) return std::nullopt;
  Pattern pattern;
  pattern.compiled_ = std::make_shared<const RE2>(*text, RE2::Quiet);
  if (pattern.compiled_->error_code() == RE2::ErrorBadPerlOp) {
    RefuseValue(key, *text, "regular expressions have RE2's syntax, which lacks lookahead and lookbehind");
  }
  if (!pattern.compiled_->ok()) {
    RejectOption(key, fmt::format("is not a regular expression: {}", pattern.compiled_->error()));
  }
  return pattern;
}

Pattern Pattern::Exactly(std::string_view name) {
  Pattern pattern;
  pattern.compiled_ = std::make_shared<const RE2>(RE2::QuoteMeta(name), RE2::Quiet);
  return pattern;
}

bool Pattern::Matches(std::string_view name) const { return RE2::FullMatch({name.data(), name.size()}, *compiled_); }

const std::string& Pattern::text() const { return compiled_->pattern(); }

}  // namespace millrace::connectors
