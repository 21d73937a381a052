#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace millrace::functions {

// A pattern of java.util.regex in PCRE2's syntax, or nothing if Java rejects it. The two differ in what the flags,
// the anchors, the dot and the classes mean, so the result spells each of those out. Throws kUnsupported for what
// PCRE2 cannot express.
std::optional<std::string> TranslateJavaRegex(std::string_view pattern);

// The inside of PCRE2's brackets for Java's \p{name}, or nothing for a name that Java lacks too. `unicode` is the
// flag (?U). Throws kUnsupported for a property that only Java has.
std::optional<std::string> TranslateJavaProperty(std::string_view name, bool unicode);

}  // namespace millrace::functions
