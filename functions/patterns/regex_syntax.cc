#include "functions/patterns/regex_syntax.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "core/text/number_text.h"
#include "core/text/utf8.h"
#include "functions/casts/from_text.h"
#include "functions/surrogates.h"

namespace millrace::functions {
namespace {

struct Malformed {};

// Matches one character: a member, or whatever one of the other patterns matches.
struct CharacterSet {
  std::string members;  // For the inside of brackets.
  std::string others;   // Each with a | before it.

  static CharacterSet Of(const std::string& pattern) { return {"", "|" + pattern}; }
  bool empty() const { return members.empty() && others.empty(); }
  void Add(const CharacterSet& set) {
    members += set.members;
    others += set.others;
  }
  std::string Pattern() const {
    const std::string brackets = members.empty() ? "(?!)" : "[" + members + "]";
    return others.empty() ? brackets : "(?:" + brackets + others + ")";
  }
  CharacterSet Negated() const {
    return Of(others.empty() && !members.empty() ? "[^" + members + "]" : "(?:(?!" + Pattern() + ")(?s:.))");
  }
};

bool IsAsciiLetter(char32_t c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }

class Translator {
 public:
  explicit Translator(std::string_view pattern) : rest_(pattern) {}

  std::string Translate() {
    std::string result = Alternatives(0);
    if (!rest_.empty()) throw Malformed();
    return result;
  }

 private:
  bool Has(char flag) const { return flags_.find(flag) != std::string::npos; }
  bool FoldsAscii() const { return Has('i') && !Has('u') && !Has('U'); }

  bool Accept(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }
  char32_t Take() {
    if (rest_.empty()) throw Malformed();
    size_t length = 0;
    const char32_t c = utf8::Decode(rest_, length);
    rest_.remove_prefix(length);
    return c;
  }
  std::string_view TakeUntil(std::string_view terminator, bool required = true) {
    const std::string_view taken = rest_.substr(0, rest_.find(terminator));
    rest_.remove_prefix(taken.size());
    if (!Accept(terminator) && required) throw Malformed();
    return taken;
  }
  // Passes over what matches nothing: the marks of a quotation, and comments.
  void Skip() {
    for (;;) {
      if (Accept(quoting_ ? "\\E" : "\\Q")) {
        quoting_ = !quoting_;
      } else if (!quoting_ && Has('x') && Accept("#")) {
        TakeUntil("\n", false);
      } else if (!quoting_ && Has('x') && rest_.find_first_of(" \t\n\v\f\r") == 0) {
        Take();
      } else {
        return;
      }
    }
  }
  bool AcceptSyntax(std::string_view text) {
    Skip();
    return !quoting_ && Accept(text);
  }
  static void CheckDepth(int depth) {
    constexpr int kDeepest = 100;
    if (depth > kDeepest) ThrowUnsupported(fmt::format("nesting more than {} levels deep", kDeepest));
  }
  [[noreturn]] static void ThrowUnsupported(std::string_view what) {
    throw Error(Fault::kUnsupported, fmt::format("{} in a regular expression is not supported", what));
  }

  std::string Alternatives(int depth) {
    CheckDepth(depth);
    std::string result;
    while (Skip(), !rest_.empty() && (quoting_ || rest_[0] != ')')) {
      if (AcceptSyntax("|")) {
        result += '|';
      } else if (const std::string atom = Atom(depth); !atom.empty()) {
        result += atom + Quantifier();
      }
    }
    return result;
  }

  std::string Quantifier() {
    std::string result;
    for (const char* simple : {"*", "+", "?"}) {
      if (result.empty() && AcceptSyntax(simple)) result = simple;
    }
    if (result.empty() && AcceptSyntax("{")) {
      const std::string_view bounds = TakeUntil("}");
      const size_t comma = std::min(bounds.find(','), bounds.size());
      const auto least = ParseInteger<int32_t>(bounds.substr(0, comma));
      const auto most = comma + 1 < bounds.size() ? ParseInteger<int32_t>(bounds.substr(comma + 1)) : least;
      if (!least || most < least || bounds.find_first_of("+-") != std::string::npos) throw Malformed();
      result = fmt::format("{{{}}}", bounds);
    }
    if (result.empty()) return result;
    return result + (AcceptSyntax("?") ? "?" : AcceptSyntax("+") ? "+" : "");
  }

  std::string Atom(int depth) {
    if (quoting_) return Literal(Take());
    if (Accept("(")) return Group(depth);
    if (Accept("[")) return Cased(Class(depth).Pattern());
    if (Accept(".")) return Has('s') ? "(?s:.)" : "[^" + LineEnds() + "]";
    if (Accept("$")) return LineEnd(Has('m'));
    if (Accept("^")) return Has('m') ? "(?:(?<![^" + LineEnds() + "])" + NotInCrLf() + "(?!\\z))" : "(?:\\A)";
    if (Accept("\\")) return Escape();
    if (rest_.starts_with('{')) return "(?:)";  // Java repeats nothing.
    if (rest_.find_first_of("*+?") == 0) throw Malformed();
    return Literal(Take());
  }

  std::string LineEnds() const { return Has('d') ? "\\n" : R"(\n\r\x{85}\x{2028}\x{2029})"; }
  std::string NotInCrLf() const { return Has('d') ? "" : R"((?!(?<=\r)\n))"; }
  std::string LineEnd(bool any_line) const {
    const std::string last = fmt::format("(?=(?:{}[{}])?\\z)", Has('d') ? "" : "\\r\\n|", LineEnds());
    return "(?:" + (any_line ? "(?![^" + LineEnds() + "])" : last) + NotInCrLf() + ")";
  }

  std::string Group(int depth) {
    const std::string outer_flags = flags_;
    std::string opening = "(";
    for (const char* kind : {"?:", "?=", "?!", "?>", "?<=", "?<!"}) {
      if (opening.size() == 1 && Accept(kind)) opening += kind;
    }
    if (opening.size() == 1 && Accept("?<")) {
      opening += "?<" + GroupName() + ">";
      ++groups_;
    } else if (opening.size() == 1 && Accept("?")) {
      if (!ReadFlags()) return "";
      opening += "?:";
    } else if (opening.size() == 1) {
      ++groups_;
    }
    const std::string inside = Alternatives(depth + 1);
    if (!Accept(")")) throw Malformed();
    flags_ = outer_flags;
    return opening + inside + ")";
  }

  std::string GroupName() {
    const std::string_view name = TakeUntil(">");
    const bool plain = std::all_of(name.begin(), name.end(), [](char c) { return IsAsciiLetter(c) || IsDigit(c); });
    if (!plain || name.empty() || IsDigit(name[0])) throw Malformed();
    return std::string(name);
  }

  // Returns whether a group follows them.
  bool ReadFlags() {
    for (bool removing = false;;) {
      const char32_t c = Take();
      if (c == ')' || c == ':') return c == ':';
      if (c == '-' && !std::exchange(removing, true)) continue;
      if (c == 'c') ThrowUnsupported("the flag (?c)");
      if (std::u32string_view(U"idmsuxU").find(c) == std::string::npos) throw Malformed();
      std::erase(flags_, static_cast<char>(c));
      if (!removing) flags_ += static_cast<char>(c);
    }
  }

  std::string Cased(const std::string& pattern) const {
    return Has('i') && !FoldsAscii() ? "(?i:" + pattern + ")" : pattern;
  }
  std::string Literal(char32_t c) const { return Cased(Range(c, c).Pattern()); }

  CharacterSet Range(char32_t first, char32_t last) const {
    // No text holds half of a surrogate pair.
    if (IsHighSurrogate(first) || IsLowSurrogate(first)) first = 0xE000;
    if (IsHighSurrogate(last) || IsLowSurrogate(last)) last = 0xD7FF;
    CharacterSet set;
    const auto add = [&](uint32_t from, uint32_t to, uint32_t flip) {
      if (from <= to) set.members += fmt::format("\\x{{{:x}}}", from ^ flip);
      if (from < to) set.members += fmt::format("-\\x{{{:x}}}", to ^ flip);
    };
    add(first, last, 0);
    if (FoldsAscii()) {
      for (const char32_t a : {U'a', U'A'}) add(std::max(first, a), std::min<char32_t>(last, a + 25), 0x20);
    }
    return set;
  }

  std::string Escape() {
    if (const std::optional<CharacterSet> set = EscapedSet()) return set->Pattern();
    if (Accept("b{")) ThrowUnsupported("\\b{g}");
    // For Java a word boundary knows the letters of every script, though \w does not.
    constexpr std::string_view kWord = R"([\p{L}\p{Nd}\p{Mn}_])";
    if (Accept("b")) return fmt::format("(?:(?<={0})(?!{0})|(?<!{0})(?={0}))", kWord);
    if (Accept("B")) return fmt::format("(?:(?<={0})(?={0})|(?<!{0})(?!{0}))", kWord);
    if (Accept("Z")) return LineEnd(false);
    for (const char* same : {"A", "z", "G", "R", "X"}) {
      if (Accept(same)) return fmt::format("(?:\\{})", same);
    }
    const std::string_view reference = Has('i') ? "(?i:" : "(?:";
    if (Accept("k<")) return fmt::format("{}\\k<{}>)", reference, GroupName());
    if (rest_.find_first_of("123456789") != 0) return Literal(EscapedCharacter());
    uint32_t group = Take() - '0';
    while (!rest_.empty() && IsDigit(rest_[0]) && group * 10 + (rest_[0] - '0') <= groups_) {
      group = group * 10 + (Take() - '0');
    }
    return fmt::format("{}\\g{{{}}})", reference, group);
  }

  std::optional<CharacterSet> EscapedSet() {
    if (rest_.find_first_of("dDsSwWhHvVpP") != 0) return std::nullopt;
    const char32_t letter = Take();
    const char lower = static_cast<char>(letter | 0x20);
    std::optional<std::string> members = std::string{'\\', lower};
    if (lower == 'p') {
      std::string name = Accept("{") ? std::string(TakeUntil("}")) : std::string(1, static_cast<char>(Take()));
      if (Has('i') && (name == "Lower" || name == "Upper")) name = "Alpha";
      if (Has('i') && (name == "Ll" || name == "Lu" || name == "Lt")) name = "LC";
      members = TranslateJavaProperty(name, Has('U'));
    } else if (Has('U') && lower == 'w') {
      members = R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\x{200c}\x{200d})";
    } else if (Has('U') && (lower == 'd' || lower == 's')) {
      members = TranslateJavaProperty(lower == 'd' ? "Digit" : "Space", true);
    }
    if (!members) throw Malformed();
    return letter >= 'a' ? CharacterSet{*members} : CharacterSet{*members}.Negated();
  }

  char32_t TakeHex(size_t digits) {
    const std::optional<uint32_t> value = rest_.size() < digits ? std::nullopt : ParseHex(rest_.substr(0, digits));
    if (!value) throw Malformed();
    rest_.remove_prefix(digits);
    return *value;
  }

  char32_t EscapedCharacter() {
    const char32_t c = Take();
    if (const size_t named = std::u32string_view(U"tnrfae").find(c); named != std::string::npos)
      return "\t\n\r\f\a\x1b"[named];
    if (c == 'c') return Take() ^ 0x40;
    if (c == 'N') ThrowUnsupported("\\N{name}");
    if (c == 'x') {
      const std::optional<uint32_t> code = Accept("{") ? ParseHex(TakeUntil("}")) : TakeHex(2);
      if (!code || *code > 0x10FFFF) throw Malformed();
      return *code;
    }
    if (c == 'u') {
      const char32_t unit = TakeHex(4);
      const bool paired =
          IsHighSurrogate(unit) && rest_.starts_with("\\u") && IsLowSurrogate(ParseHex(rest_.substr(2, 4)).value_or(0));
      return paired && Accept("\\u") ? JoinSurrogates(unit, TakeHex(4)) : unit;
    }
    if (c == '0' && rest_.find_first_of("01234567") == 0) {
      char32_t code = 0;
      for (int i = 0; i < 3 && code < 040 && rest_.find_first_of("01234567") == 0; ++i) code = code * 8 + Take() - '0';
      return code;
    }
    if (IsAsciiLetter(c) || (c >= '0' && c <= '9')) throw Malformed();
    return c;
  }

  // After its opening bracket.
  CharacterSet Class(int depth) {
    CheckDepth(depth);
    const bool negated = Accept("^");
    std::string conditions;  // What stands before each &&.
    CharacterSet set;
    for (bool first = true; first || !AcceptSyntax("]"); first = false) {
      if (AcceptSyntax("[")) {
        set.Add(Class(depth + 1));
      } else if (!AcceptSyntax("&&")) {
        set.Add(ClassMember());
      } else if (!set.empty()) {
        conditions += "(?=" + std::exchange(set, {}).Pattern() + ")";
      }
    }
    if (!conditions.empty())
      set = CharacterSet::Of("(?:" + conditions + (set.empty() ? "(?s:.)" : set.Pattern()) + ")");
    return negated ? set.Negated() : set;
  }

  CharacterSet ClassMember() {
    const bool escaped = AcceptSyntax("\\");
    if (std::optional<CharacterSet> set = escaped ? EscapedSet() : std::nullopt) return *set;
    const char32_t first = escaped ? EscapedCharacter() : Take();
    Skip();
    if (rest_.starts_with("-]") || rest_.starts_with("-[") || !AcceptSyntax("-")) return Range(first, first);
    const char32_t last = AcceptSyntax("\\") ? EscapedCharacter() : Take();
    if (last < first) throw Malformed();
    return Range(first, last);
  }

  std::string_view rest_;
  std::string flags_;
  bool quoting_ = false;
  uint32_t groups_ = 0;
};

}  // namespace

std::optional<std::string> TranslateJavaRegex(std::string_view pattern) {
  try {
    return Translator(pattern).Translate();
  } catch (const Malformed&) {
    return std::nullopt;
  }
}

}  // namespace millrace::functions
