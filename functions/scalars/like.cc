#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "core/text/utf8.h"
#include "functions/binding.h"
#include "functions/scalars/scalars.h"

namespace millrace::functions {
namespace {

constexpr size_t kNoMatch = std::string_view::npos;

// What stands between two % signs. It matches a fixed number of characters.
class Segment {
 public:
  void AddText(std::string_view text) {
    pieces_.back() += text;
    characters_ += utf8::CountCodePoints(text);
  }
  void AddWildcard() {
    pieces_.emplace_back();
    ++characters_;
  }

  // The matching methods return the end of the match.
  size_t MatchAt(std::string_view text, size_t position) const {
    for (size_t i = 0; i < pieces_.size(); ++i) {
      if (i > 0) {
        if (position == text.size()) return kNoMatch;
        utf8::Decode(text, position);
      }
      if (!text.substr(position).starts_with(pieces_[i])) return kNoMatch;
      position += pieces_[i].size();
    }
    return position;
  }
  size_t FindFrom(std::string_view text, size_t position) const {
    for (; (position = text.find(pieces_[0], position)) != kNoMatch; ++position) {
      if (position < text.size() && utf8::IsContinuation(text[position])) continue;
      if (const size_t end = MatchAt(text, position); end != kNoMatch) return end;
    }
    return kNoMatch;
  }

  bool MatchesEndOf(std::string_view text) const {
    size_t position = text.size();
    for (size_t left = characters_; left > 0; left -= !utf8::IsContinuation(text[position])) {
      if (position-- == 0) return false;
    }
    return MatchAt(text, position) == text.size();
  }

 private:
  std::vector<std::string> pieces_{""};  // One `_` stands between each piece and the next.
  size_t characters_ = 0;
};

class LikePattern {
 public:
  // Without an ESCAPE clause, a backslash escapes only what needs it.
  explicit LikePattern(std::string_view pattern) : LikePattern(pattern, "\\", false) {}
  LikePattern(std::string_view pattern, std::string_view escape, bool strict) {
    for (std::string_view rest = pattern; !rest.empty();) {
      std::string_view character = TakeCharacter(rest);
      const std::string_view next = utf8::Prefix(rest, 1);
      if (character == escape && (next == "%" || next == "_" || next == escape)) {
        segments_.back().AddText(TakeCharacter(rest));
      } else if (character == escape && strict) {
        ThrowBadValue(fmt::format("invalid escape sequence in the LIKE pattern '{}'", Sample(pattern)),
                      "the escape character may stand only before %, _ or itself");
      } else if (character == "%") {
        segments_.emplace_back();
      } else {
        if (character == "_") {
          segments_.back().AddWildcard();
        } else {
          segments_.back().AddText(character);
        }
      }
    }
  }

  // The earliest match of each segment leaves the most for the next, so nothing is tried twice.
  bool Matches(std::string_view text) const {
    size_t position = segments_[0].MatchAt(text, 0);
    if (segments_.size() == 1) return position == text.size();
    for (size_t i = 1; i + 1 < segments_.size() && position != kNoMatch; ++i) {
      position = segments_[i].FindFrom(text, position);
    }
    return position != kNoMatch && segments_.back().MatchesEndOf(text.substr(position));
  }

 private:
  static std::string_view TakeCharacter(std::string_view& text) {
    const std::string_view character = utf8::Prefix(text, 1);
    text.remove_prefix(character.size());
    return character;
  }

  std::vector<Segment> segments_{1};
};

bool Like(std::string_view text, const LikePattern& pattern) { return pattern.Matches(text); }

bool LikeWithEscape(std::string_view text, std::string_view pattern, std::string_view escape, const Call& call) {
  const auto compile = [&] {
    if (utf8::CountCodePoints(escape) > 1)
      ThrowBadValue(fmt::format("the ESCAPE '{}' is not one character", Sample(escape)));
    return LikePattern(pattern, escape, true);
  };
  return call.State<LastPattern<LikePattern>>().Get(pattern, escape, compile).Matches(text);
}

ExprPtr BindLike(const Function& function, Args args) {
  // Flink matches a literal pattern without _ by searching for its pieces, and there a backslash is plain.
  if (args.size() == 2 && args[1]->kind == Expr::Kind::kLiteral) {
    const std::string pattern = ConstantString(args[1]).value_or("");
    if (std::ranges::count(pattern, '\\') > 0 && std::ranges::count(pattern, '_') == 0) args.push_back(MakeString(""));
  }
  return function.Resolve(std::move(args));
}

}  // namespace

void RegisterLike(Registry& r) {
  r.Add("LIKE", "text LIKE pattern [ESCAPE character]",
        "Whether all the text matches. `%` is any text, `_` one character.")
      .BindWith(BindLike)
      .Scalar<&Like>()
      .Scalar<&LikeWithEscape>();
}

}  // namespace millrace::functions
