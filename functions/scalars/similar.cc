#include <fmt/format.h>

#include "core/error.h"
#include "core/text/utf8.h"
#include "functions/patterns/regex.h"
#include "functions/scalars/scalars.h"

namespace millrace::functions {
namespace {

constexpr std::pair<std::string_view, std::string_view> kNamedSets[] = {
    {"[:ALPHA:]", "\\p{Alpha}"}, {"[:alpha:]", "\\p{Alpha}"}, {"[:UPPER:]", "\\p{Upper}"}, {"[:upper:]", "\\p{Upper}"},
    {"[:LOWER:]", "\\p{Lower}"}, {"[:lower:]", "\\p{Lower}"}, {"[:DIGIT:]", "\\d"},        {"[:digit:]", "\\d"},
    {"[:SPACE:]", " "},          {"[:space:]", " "},          {"[:WHITESPACE:]", "\\s"},   {"[:whitespace:]", "\\s"},
    {"[:ALNUM:]", "\\p{Alnum}"}, {"[:alnum:]", "\\p{Alnum}"}};

bool TakeNamedSet(std::string_view& rest, std::string& regex) {
  for (const auto& [name, members] : kNamedSets) {
    if (!rest.starts_with(name)) continue;
    rest.remove_prefix(name.size());
    regex += members;
    return true;
  }
  return false;
}

// As in Flink, a dot is passed on, and matches any character.
Regex CompileSimilar(std::string_view pattern, std::string_view escape) {
  const auto reject = [&] { ThrowBadValue(fmt::format("invalid SIMILAR TO pattern '{}'", Sample(pattern))); };
  if (utf8::CountCodePoints(escape) > 1)
    ThrowBadValue(fmt::format("the ESCAPE '{}' is not one character", Sample(escape)));
  std::string regex;
  bool in_set = false;
  for (std::string_view rest = pattern; !rest.empty();) {
    if (in_set && TakeNamedSet(rest, regex)) continue;
    std::string_view c = utf8::Prefix(rest, 1);
    rest.remove_prefix(c.size());
    if (c == escape) {
      c = utf8::Prefix(rest, 1);
      rest.remove_prefix(c.size());
      if (c != escape && c.find_first_of("[]()|^-+*_%?{}") != 0) reject();
      regex += fmt::format("\\Q{}\\E", c);
    } else if (c == "\\" || c == "$" || c == "&") {
      regex += fmt::format("\\{}", c);
    } else {
      in_set = c == "[" || (in_set && c != "]");
      regex += in_set ? c : c == "%" ? "(?s:.*)" : c == "_" ? "." : c;
    }
  }
  Regex compiled("\\A(?:" + regex + ")\\z");
  if (!compiled.valid()) reject();
  return compiled;
}

bool SimilarWithEscape(std::string_view text, std::string_view pattern, std::string_view escape, const Call& call) {
  return call.State<LastPattern<Regex>>()
      .Get(pattern, escape, [&] { return CompileSimilar(pattern, escape); })
      .Find(text);
}
bool Similar(std::string_view text, std::string_view pattern, const Call& call) {
  return SimilarWithEscape(text, pattern, "", call);
}

}  // namespace

void RegisterSimilar(Registry& r) {
  r.Add("SIMILAR TO", "text SIMILAR TO pattern [ESCAPE character]",
        "Whether all the text matches a regular expression of SQL.")
      .Scalar<&Similar>()
      .Scalar<&SimilarWithEscape>();
}

}  // namespace millrace::functions
