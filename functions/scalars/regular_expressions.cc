#include <algorithm>

#include "core/text/utf8.h"
#include "functions/patterns/regex.h"
#include "functions/scalars/scalars.h"

// Flink's functions give NULL for a pattern that is not valid, and REGEXP gives FALSE.
namespace millrace::functions {
namespace {

using Text = std::optional<std::string_view>;

bool ContainsMatch(std::string_view text, const Regex& regex) { return regex.valid() && regex.Find(text); }

Text ExtractGroup(std::string_view text, const Regex& regex, int64_t group) {
  return regex.valid() && regex.HasGroup(group) && regex.Find(text) ? regex.Group(text, group) : std::nullopt;
}
Text ExtractMatch(std::string_view text, const Regex& regex) { return ExtractGroup(text, regex, 0); }

void ExtractGroups(std::string_view text, const Regex& regex, int64_t group, Column& out) {
  if (!regex.valid() || !regex.HasGroup(group)) return out.AppendNull();
  for (bool found = regex.Find(text); found; found = regex.FindNext(text)) {
    AppendResult(regex.Group(text, group), out.mutable_child(0));
  }
  out.FinishList();
}
void ExtractFirstGroups(std::string_view text, const Regex& regex, Column& out) { ExtractGroups(text, regex, 1, out); }

std::optional<int32_t> CountMatches(std::string_view text, const Regex& regex) {
  if (!regex.valid()) return std::nullopt;
  int32_t count = 0;
  for (bool found = regex.Find(text); found; found = regex.FindNext(text)) ++count;
  return count;
}

std::optional<int32_t> PositionOfMatch(std::string_view text, const Regex& regex) {
  if (!regex.valid()) return std::nullopt;
  return regex.Find(text) ? utf8::CountCodePoints(text.substr(0, regex.begin())) + 1 : 0;
}

bool ReplaceMatches(std::string_view text, const Regex& regex, std::string_view replacement, Buffer& out) {
  if (!regex.valid()) return false;
  size_t copied = 0;
  for (bool found = regex.Find(text); found; found = regex.FindNext(text)) {
    CheckResultSize(out.size() + replacement.size(), "REGEXP_REPLACE");
    out.Append(text.substr(copied, regex.begin() - copied));
    out.Append(replacement);
    copied = regex.end();
  }
  out.Append(text.substr(copied));
  return true;
}

// Takes the text up to the first separator, as Java's split does: an empty match at the start separates nothing.
std::pair<std::string_view, Text> SplitOnce(std::string_view text, const Regex& separator) {
  if (!separator.Find(text) || (separator.end() == 0 && !separator.FindNext(text))) return {text, std::nullopt};
  return {text.substr(0, separator.begin()), text.substr(separator.end())};
}

void TextToMap(std::string_view text, const Regex& between, const Regex& within, const Call& call, Column& out) {
  if (!between.valid() || !within.valid()) ThrowBadValue("a separator of STR_TO_MAP is not a valid regular expression");
  auto& entries = call.State<std::vector<std::pair<std::string_view, Text>>>();
  entries.clear();
  size_t start = 0;
  size_t kept = 0;  // Empty entries at the end are dropped.
  const auto add = [&](std::string_view entry) {
    entries.push_back(SplitOnce(entry, within));
    if (!entry.empty()) kept = entries.size();
  };
  for (bool found = between.Find(text); found; found = between.FindNext(text)) {
    if (between.end() > 0) add(text.substr(start, between.begin() - start));
    start = between.end();
  }
  add(text.substr(start));
  entries.resize(kept);
  std::stable_sort(entries.begin(), entries.end(), [](const auto& a, const auto& b) { return a.first < b.first; });
  for (size_t i = 0; i < entries.size(); ++i) {
    if (i + 1 < entries.size() && entries[i + 1].first == entries[i].first) continue;
    AppendResult(entries[i].first, out.mutable_child(0));
    AppendResult(entries[i].second, out.mutable_child(1));
  }
  out.FinishList();
}

ExprPtr BindTextToMap(const Function& function, Args args) {
  if (args.size() == 1) args = {args[0], MakeString(","), MakeString("=")};
  return BindWithPattern<Regex, 1>(function, std::move(args));
}

Type StringArrayType(const Args&) { return Type::Array(Type::String()); }

}  // namespace

void RegisterRegularExpressions(Registry& r) {
  r.Section("Regular expressions");
  const auto add = [&](std::string_view usage, std::string_view description) -> Function& {
    return r.Add(usage, description).BindWith(BindWithPattern<Regex, 1>);
  };
  add("REGEXP(text, regex)", "Whether any part of the text matches. The syntax is Java's.").Scalar<&ContainsMatch>();
  add("REGEXP_COUNT(text, regex)", "The number of matches.").Scalar<&CountMatches>();
  add("REGEXP_INSTR(text, regex)", "Where the first match starts, or 0.").Scalar<&PositionOfMatch>();
  add("REGEXP_SUBSTR(text, regex)", "The first match, or NULL.").Scalar<&ExtractMatch>();
  add("REGEXP_EXTRACT(text, regex[, group])", "A group of the first match, by default all of it.")
      .Scalar<&ExtractMatch>()
      .Scalar<&ExtractGroup>();
  add("REGEXP_EXTRACT_ALL(text, regex[, group])", "A group of each match, by default the first.")
      .Scalar<&ExtractFirstGroups>(StringArrayType)
      .Scalar<&ExtractGroups>(StringArrayType)
      .AlwaysNullable();
  add("REGEXP_REPLACE(text, regex, replacement)", "The text with each match replaced. `$1` is plain text.")
      .Scalar<&ReplaceMatches>();
  r.Add("STR_TO_MAP(text[, between, within])", "A map from a text such as `a=1,b=2`. The separators are regexes.")
      .BindWith(BindTextToMap)
      .Scalar<&TextToMap>([](const Args&) { return Type::Map(Type::String(), Type::String()); })
      .AlwaysNullable();
}

}  // namespace millrace::functions
