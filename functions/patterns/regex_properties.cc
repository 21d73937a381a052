#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include "core/error.h"
#include "functions/patterns/regex_syntax.h"

namespace millrace::functions {
namespace {

struct PosixClass {
  std::string_view name;
  std::string_view ascii;
  std::string_view unicode;
};

constexpr PosixClass kPosixClasses[] = {
    {"Lower", "a-z", R"(\p{Lowercase})"},
    {"Upper", "A-Z", R"(\p{Uppercase})"},
    {"ASCII", R"(\x00-\x7f)", R"(\x00-\x7f)"},
    {"Alpha", "a-zA-Z", R"(\p{Alphabetic})"},
    {"Digit", "0-9", R"(\p{Nd})"},
    {"Alnum", "a-zA-Z0-9", R"(\p{Alphabetic}\p{Nd})"},
    {"Punct", R"(!-/:-@\[-`{-~)", R"(\p{P})"},
    {"Graph", "!-~", R"(\p{L}\p{M}\p{N}\p{P}\p{S}\p{Cf}\p{Co})"},
    {"Print", R"(\x20-~)", R"(\p{L}\p{M}\p{N}\p{P}\p{S}\p{Cf}\p{Co}\p{Zs})"},
    {"Blank", R"(\x20\t)", R"(\p{Zs}\t)"},
    {"Cntrl", R"(\x00-\x1f\x7f)", R"(\p{Cc})"},
    {"XDigit", "0-9a-fA-F", R"(\p{Nd}\p{Hex_Digit})"},
    {"Space", R"(\x20\t-\r)", R"(\p{White_Space})"},
};

// By their names in lower case, without separators.
constexpr std::pair<std::string_view, std::string_view> kNamedClasses[] = {
    {"isletter", R"(\p{L})"},
    {"istitlecase", R"(\p{Lt})"},
    {"ispunctuation", R"(\p{P})"},
    {"iscontrol", R"(\p{Cc})"},
    {"isassigned", R"(\P{Cn})"},
    {"javalowercase", R"(\p{Lowercase})"},
    {"javauppercase", R"(\p{Uppercase})"},
    {"javaalphabetic", R"(\p{Alphabetic})"},
    {"javaletter", R"(\p{L})"},
    {"javadigit", R"(\p{Nd})"},
    {"javaletterordigit", R"(\p{L}\p{Nd})"},
    {"javaspacechar", R"(\p{Z})"},
    {"javawhitespace", R"(\t-\r\x1c-\x20\x{1680}\x{2000}-\x{2006}\x{2008}-\x{200a}\x{2028}\x{2029}\x{205f}\x{3000})"},
    {"inbasiclatin", R"(\x00-\x7f)"},
    {"inlatin1supplement", R"(\x80-\xff)"},
    {"incombiningdiacriticalmarks", R"(\x{300}-\x{36f})"},
    {"ingreek", R"(\x{370}-\x{3ff})"},
    {"incyrillic", R"(\x{400}-\x{4ff})"},
    {"inhebrew", R"(\x{590}-\x{5ff})"},
    {"inarabic", R"(\x{600}-\x{6ff})"},
    {"inhiragana", R"(\x{3040}-\x{309f})"},
    {"inkatakana", R"(\x{30a0}-\x{30ff})"},
    {"incjkunifiedideographs", R"(\x{4e00}-\x{9fff})"},
};

bool IsCategory(std::string_view name) {
  constexpr std::string_view kCategories =
      " L Lu Ll Lt Lm Lo M Mn Mc Me N Nd Nl No P Pc Pd Ps Pe Pi Pf Po S Sm Sc Sk So Z Zs Zl Zp C Cc Cf Co Cs Cn ";
  return name.size() <= 2 && kCategories.find(fmt::format(" {} ", name)) != std::string_view::npos;
}

std::string Loosened(std::string_view name) {
  std::string loose;
  for (const char c : name) {
    if (absl::ascii_isalnum(c) || c == '=') loose += absl::ascii_tolower(c);
  }
  return loose;
}

}  // namespace

std::optional<std::string> TranslateJavaProperty(std::string_view name, bool unicode) {
  const std::string loose = Loosened(name);
  const bool prefixed = name.starts_with("Is");
  const std::string_view value = name.substr(prefixed ? 2 : name.find('=') + 1);
  if (IsCategory(value)) return fmt::format("\\p{{{}}}", value);
  if (value == "LC") return "\\p{L&}";
  for (const PosixClass& posix : kPosixClasses) {
    if (posix.name == value) return std::string(unicode || prefixed ? posix.unicode : posix.ascii);
  }
  for (const auto& [known, members] : kNamedClasses) {
    if (known == loose) return std::string(members);
  }
  for (const std::string_view binary :
       {"isalphabetic", "isideographic", "islowercase", "isuppercase", "iswhitespace", "ishexdigit", "isjoincontrol"}) {
    if (binary == loose) return fmt::format("\\p{{{}}}", binary.substr(2));
  }
  // Without the prefix, PCRE2 would take in the characters that other scripts share.
  if (prefixed || loose.starts_with("sc=") || loose.starts_with("script=")) {
    return fmt::format("\\p{{sc:{}}}", Loosened(value));
  }
  if (name.starts_with("In") || name.starts_with("java") || name != value) {
    throw Error(Fault::kUnsupported, fmt::format("\\p{{{}}} in a regular expression is not supported", Sample(name)),
                "write the characters as a range");
  }
  return std::nullopt;
}

}  // namespace millrace::functions
