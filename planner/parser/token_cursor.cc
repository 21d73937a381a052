#include "planner/parser/token_cursor.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "planner/diagnostics.h"
#include "planner/parser/token_stream.h"

namespace millrace::planner {
namespace {

using TokenKind = Token::Kind;

// Sorted.
constexpr std::string_view kReserved[] = {
    "ALL",     "AND",       "AS",    "BETWEEN", "BY",    "CASE",    "CREATE", "CROSS",   "DISTINCT", "ELSE",
    "EXCEPT",  "FALSE",     "FETCH", "FOR",     "FROM",  "FULL",    "GROUP",  "HAVING",  "IN",       "INNER",
    "INSERT",  "INTERSECT", "INTO",  "IS",      "JOIN",  "LATERAL", "LEFT",   "LIKE",    "LIMIT",    "MATCH_RECOGNIZE",
    "NATURAL", "NOT",       "NULL",  "ON",      "OR",    "ORDER",   "OUTER",  "QUALIFY", "RIGHT",    "SELECT",
    "TABLE",   "THEN",      "TRUE",  "UNION",   "USING", "VALUES",  "WHEN",   "WHERE",   "WINDOW",   "WITH"};
static_assert(std::is_sorted(std::begin(kReserved), std::end(kReserved)));

bool IsReserved(std::string_view word) { return std::binary_search(std::begin(kReserved), std::end(kReserved), word); }

// A string is not shown, since it may be a secret.
std::string DescribeToken(const Token& token) {
  if (token.kind == TokenKind::kEnd || token.keyword == ";") return "the end of the statement";
  if (token.kind == TokenKind::kString || token.kind == TokenKind::kBinary) return "a string";
  return fmt::format("'{}'", Sample(token.text, 60));
}

}  // namespace

bool IsOneOf(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

std::string ast::Path::ToString() const {
  std::string text;
  for (const Name& part : parts) text += (text.empty() ? "" : ".") + part.text;
  return text;
}

TokenCursor::Level::Level(TokenCursor& cursor)
    : cursor_(cursor), height_of_siblings_(std::exchange(cursor.height_, 0)) {
  ++cursor_.depth_;
  cursor_.CheckNesting();
}

TokenCursor::Level::~Level() {
  --cursor_.depth_;
  cursor_.height_ = std::max(height_of_siblings_, cursor_.height_ + 1);
}

void TokenCursor::Level::Wrap() {
  ++cursor_.height_;
  cursor_.CheckNesting();
}

void TokenCursor::CheckNesting() const {
  if (depth_ + height_ <= kMaxNesting) return;
  Reject(Peek().span, fmt::format("the statement is nested more than {} levels deep", kMaxNesting),
         "split it into views or WITH queries");
}

TokenCursor::TokenCursor(std::string_view sql, SourceSpan range)
    : sql_(sql), tokens_(Tokenize(sql, range)), closing_(tokens_.size(), tokens_.size() - 1), is_name_(tokens_.size()) {
  if (tokens_.size() > kMaxTokens + 1) {
    const Token& rest = tokens_[kMaxTokens];
    Reject({rest.span.begin, rest.span.begin + 1}, rest.text,
           "put the data in a file, and read it with the filesystem connector");
  }
  std::vector<size_t> open;
  for (size_t at = 0; at < tokens_.size(); ++at) {
    if (tokens_[at].keyword == "(") open.push_back(at);
    if (tokens_[at].keyword == ")" && !open.empty()) {
      closing_[open.back()] = at;
      open.pop_back();
    }
  }
}

const Token& TokenCursor::Take() {
  const Token& token = Peek();
  if (token.kind != TokenKind::kEnd) ++at_;
  tried_.clear();
  return token;
}

std::string TokenCursor::NormalizedSql(size_t first) const {
  std::string text;
  for (size_t at = first; at < at_; ++at) {
    const Token& token = tokens_[at];
    if (at > first) {
      const Token& previous = tokens_[at - 1];
      const bool opens_arguments =
          IsOneOf(token.keyword, {"(", "["}) && previous.kind != TokenKind::kSymbol && !IsReserved(previous.keyword);
      const bool after_sign = IsOneOf(previous.keyword, {"-", "+"}) &&
                              (at == first + 1 || IsOneOf(tokens_[at - 2].keyword, {"(", ",", "=", "*", "/"}));
      const bool joined = IsOneOf(token.keyword, {")", "]", ",", "."}) || IsOneOf(previous.keyword, {"(", "[", "."});
      if (!opens_arguments && !after_sign && !joined) text += ' ';
    }
    if (is_name_[at]) {
      text += QuoteIdentifier(token.text);
    } else {
      text += token.keyword.empty() ? sql_.substr(token.span.begin, token.span.end - token.span.begin) : token.keyword;
    }
  }
  return text;
}

size_t TokenCursor::Match(std::string_view phrase) const {
  for (size_t count = 0;; ++count) {
    const size_t space = phrase.find(' ');
    if (Peek(count).keyword != phrase.substr(0, space)) return 0;
    if (space == std::string_view::npos) return count + 1;
    phrase.remove_prefix(space + 1);
  }
}

bool TokenCursor::Accept(std::string_view phrase) {
  const size_t count = Match(phrase);
  if (count == 0) tried_.push_back(phrase);
  for (size_t i = 0; i < count; ++i) Take();
  return count > 0;
}

void TokenCursor::Expect(std::string_view phrase) {
  while (!phrase.empty()) {
    const std::string_view word = phrase.substr(0, phrase.find(' '));
    if (!Accept(word)) Fail(absl::ascii_isalpha(word[0]) ? std::string(word) : fmt::format("'{}'", word));
    phrase.remove_prefix(std::min(word.size() + 1, phrase.size()));
  }
}

std::string_view TokenCursor::AcceptAny(std::initializer_list<std::string_view> phrases) {
  for (const std::string_view phrase : phrases) {
    if (Accept(phrase)) return phrase;
  }
  return {};
}

std::string_view TokenCursor::ExpectAny(std::initializer_list<std::string_view> phrases) {
  if (const std::string_view found = AcceptAny(phrases); !found.empty()) return found;
  std::string list;
  for (const std::string_view& phrase : phrases) {
    if (!list.empty()) list += &phrase + 1 == phrases.end() ? " or " : ", ";
    list += absl::ascii_isalpha(phrase[0]) ? std::string(phrase) : fmt::format("'{}'", phrase);
  }
  Fail(list);
}

bool TokenCursor::AtName(size_t ahead) const {
  const Token& token = Peek(ahead);
  return token.kind == TokenKind::kQuotedName || (token.kind == TokenKind::kWord && !IsReserved(token.keyword));
}

bool TokenCursor::AtQuery(size_t ahead) const {
  for (const size_t limit = ahead + kMaxNesting; Peek(ahead).keyword == "(" && ahead < limit; ++ahead) {
    const Token& after = Peek(closing_[at_ + ahead] + 1 - at_);
    if (!IsOneOf(after.keyword, {")", "UNION", "INTERSECT", "EXCEPT", "ORDER", "LIMIT", "OFFSET", "FETCH"})) {
      return false;
    }
  }
  return IsOneOf(Peek(ahead).keyword, {"SELECT", "WITH", "VALUES"}) ||
         (Peek(ahead).keyword == "TABLE" && AtName(ahead + 1));
}

ast::Name TokenCursor::ExpectName(std::string_view what) {
  const bool after_dot = at_ > 0 && tokens_[at_ - 1].keyword == "." && Peek().kind == TokenKind::kWord;
  if (!AtName() && !after_dot) {
    if (Peek().kind != TokenKind::kWord) Fail(what);
    Reject(Peek().span, fmt::format("expected {}, but found the keyword {}", what, Peek().keyword),
           fmt::format("to use it as a name, write {}", QuoteIdentifier(Peek().text)));
  }
  if (Peek().text.empty()) Reject(Peek().span, "a name cannot be empty");
  is_name_[at_] = true;
  const Token& token = Take();
  return {token.text, token.span};
}

ast::Path TokenCursor::ExpectPath(std::string_view what) {
  ast::Path path{{ExpectName(what)}};
  while (!At(". *") && Accept(".")) path.parts.push_back(ExpectName("a name"));
  return path;
}

std::vector<ast::Name> TokenCursor::ExpectNameList() {
  std::vector<ast::Name> names;
  Expect("(");
  do {
    names.push_back(ExpectName("a column name"));
  } while (ExpectAny({",", ")"}) == ",");
  return names;
}

ast::Name TokenCursor::ExpectString(std::string_view what) {
  if (Peek().kind != TokenKind::kString) Fail(fmt::format("{} in single quotes", what));
  const Token& token = Take();
  return {token.text, token.span};
}

uint64_t TokenCursor::ExpectCount(std::string_view what) {
  const std::string& text = Peek().text;
  int64_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (Peek().kind != TokenKind::kNumber || error != std::errc() || end != text.data() + text.size()) Fail(what);
  Take();
  return count;
}

// A misspelt keyword is either the token at hand, or the one before, which was taken for an alias.
std::string TokenCursor::SuggestKeyword() const {
  std::vector<std::string> keywords;
  for (const std::string_view phrase : tried_) {
    const std::string_view word = phrase.substr(0, phrase.find(' '));
    if (word == Peek().keyword) return fmt::format("did you mean {}?", phrase);
    if (word.size() > 3) keywords.emplace_back(word);
  }
  if (at_ > 0 && is_name_[at_ - 1] && tokens_[at_ - 1].keyword.size() > 3) {
    const std::string hint = SuggestName(tokens_[at_ - 1].keyword, keywords);
    if (!hint.empty()) return fmt::format("for '{}', {}", tokens_[at_ - 1].text, hint);
  }
  if (IsOneOf(Peek().keyword, {"SELECT", "CREATE", "INSERT"}) && depth_ == 0)
    return "is a semicolon missing before it?";
  return AtName() ? SuggestName(Peek().keyword, keywords) : "";
}

void TokenCursor::Fail(std::string_view expected) const {
  const Token& token = Peek();
  if (token.kind == TokenKind::kInvalid) Reject(token.span, token.text);
  SourceSpan where = token.span;
  if (token.kind == TokenKind::kEnd && at_ > 0) {
    where.end = tokens_[at_ - 1].span.end;
    where.begin = where.end;
  }
  Reject(where, fmt::format("expected {}, but found {}", expected, DescribeToken(token)), SuggestKeyword());
}

}  // namespace millrace::planner
