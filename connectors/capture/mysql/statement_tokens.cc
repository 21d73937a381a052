#include "connectors/capture/mysql/statement_tokens.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <algorithm>

namespace millrace::connectors::capture::mysql {
namespace {

bool IsWordByte(char byte) { return absl::ascii_isalnum(byte) || byte == '_' || byte == '$' || (byte & 0x80) != 0; }

void SkipPast(std::string_view& sql, std::string_view end) {
  const size_t found = sql.find(end, 1);
  sql.remove_prefix(found == std::string_view::npos ? sql.size() : found + end.size());
}

char Unescaped(char letter) {
  constexpr std::string_view kLetters = "0bnrtZ";
  constexpr std::string_view kBytes("\0\b\n\r\t\x1A", kLetters.size());
  const size_t found = kLetters.find(letter);
  return found == std::string_view::npos ? letter : kBytes[found];
}

std::string TakeQuoted(std::string_view& sql, bool has_escapes) {
  const char quote = sql[0];
  std::string text;
  size_t at = 1;
  for (; at < sql.size(); ++at) {
    const bool has_next = at + 1 < sql.size();
    if (sql[at] == '\\' && quote != '`' && has_escapes && has_next) {
      text += Unescaped(sql[++at]);
    } else if (sql[at] != quote) {
      text += sql[at];
    } else if (has_next && sql[at + 1] == quote) {
      text += sql[++at];
    } else {
      break;
    }
  }
  sql.remove_prefix(std::min(at + 1, sql.size()));
  return text;
}

}  // namespace

bool StatementToken::Is(std::string_view word) const {
  return kind != Kind::kQuoted && absl::EqualsIgnoreCase(text, word);
}

std::vector<StatementToken> TokenizeStatement(std::string_view sql, size_t most, bool has_escapes) {
  using Kind = StatementToken::Kind;
  std::vector<StatementToken> tokens;
  while (!sql.empty() && tokens.size() < most) {
    if (sql.starts_with("/*!")) {
      sql.remove_prefix(std::min(sql.find_first_not_of("0123456789", 3), sql.size()));
    } else if (sql.starts_with("/*")) {
      SkipPast(sql, "*/");
    } else if (sql.starts_with("*/")) {
      sql.remove_prefix(2);
    } else if (sql[0] == '#' || (sql.starts_with("--") && sql.size() > 2 && absl::ascii_isspace(sql[2]))) {
      SkipPast(sql, "\n");
    } else if (sql[0] == '`' || sql[0] == '\'' || sql[0] == '"') {
      tokens.push_back({Kind::kQuoted, TakeQuoted(sql, has_escapes)});
    } else {
      const size_t word = std::ranges::find_if_not(sql, IsWordByte) - sql.begin();
      const std::string_view text = sql.substr(0, std::max<size_t>(word, 1));
      if (!absl::ascii_isspace(text[0])) tokens.push_back({word > 0 ? Kind::kWord : Kind::kSign, std::string(text)});
      sql.remove_prefix(text.size());
    }
  }
  return tokens;
}

const StatementToken& TokenWalk::Peek() const {
  static const StatementToken kEnd;
  return AtEnd() ? kEnd : rest_.front();
}

const StatementToken& TokenWalk::Next() {
  const StatementToken& token = Peek();
  if (!AtEnd()) rest_ = rest_.subspan(1);
  return token;
}

bool TokenWalk::Accept(std::initializer_list<std::string_view> words) {
  TokenWalk ahead = *this;
  if (!std::ranges::all_of(words, [&](std::string_view word) { return ahead.Next().Is(word); })) return false;
  *this = ahead;
  return true;
}

bool TokenWalk::AcceptAny(std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return Accept(word); });
}

bool TokenWalk::Has(std::initializer_list<std::string_view> words) const {
  for (TokenWalk ahead = *this; !ahead.AtEnd(); ahead.Next()) {
    if (ahead.Accept(words)) return true;
  }
  return false;
}

std::vector<TokenWalk> TokenWalk::Items() {
  std::vector<TokenWalk> items;
  size_t begin = 0;
  size_t at = 0;
  for (int depth = 0; at < rest_.size(); ++at) {
    depth += rest_[at].Is("(") - rest_[at].Is(")");
    if (depth < 0) break;
    if (depth > 0 || !rest_[at].Is(",")) continue;
    items.emplace_back(rest_.subspan(begin, at - begin));
    begin = at + 1;
  }
  items.emplace_back(rest_.subspan(begin, at - begin));
  rest_ = rest_.subspan(std::min(at + 1, rest_.size()));
  return items;
}

std::vector<StatementToken> TokenWalk::OutsideBrackets() const {
  std::vector<StatementToken> outside;
  for (TokenWalk ahead = *this; !ahead.AtEnd();) {
    if (ahead.Accept("(")) {
      ahead.Items();
    } else {
      outside.push_back(ahead.Next());
    }
  }
  return outside;
}

}  // namespace millrace::connectors::capture::mysql
