#include "planner/parser/lexer.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <utf8proc.h>

#include <charconv>
#include <optional>
#include <utility>

#include "planner/parser/token_stream.h"

namespace millrace::planner {
namespace {

using TokenKind = Token::Kind;

constexpr int32_t kNotUtf8 = -1;
constexpr std::string_view kLongSymbols[] = {"<>", "<=", ">=", "!=", "||", "=>"};
constexpr std::string_view kSymbols = "()[]{},;.+-*/%=<>|?^:";

// With the invisible characters that come along when text is pasted from a page or saved by an editor.
bool IsSpace(int32_t code) {
  if (code < 0x80) return code > 0 && absl::ascii_isspace(code);
  return code == 0xFEFF || code == 0x200B || code == 0x2028 || utf8proc_category(code) == UTF8PROC_CATEGORY_ZS;
}

bool IsWordCharacter(int32_t code) {
  if (code < 0x80) return code > 0 && (absl::ascii_isalnum(code) || code == '_' || code == '$');
  const utf8proc_category_t category = utf8proc_category(code);
  return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NO;
}

std::string ExplainStray(int32_t code, std::string_view text) {
  if (code == kNotUtf8) return "the text is not valid UTF-8; save it in that encoding";
  if (code >= 0x2018 && code <= 0x201F) {
    return fmt::format("{} is a typographic quote; write strings between plain single quotes (')", text);
  }
  if (code > 0xFF00 && code < 0xFF5F) {
    return fmt::format("{} is a full-width character; write {} instead", text, static_cast<char>(code - 0xFEE0));
  }
  if (code == 0x2013 || code == 0x2014 || code == 0x2212) return fmt::format("{} is a dash; write - instead", text);
  return fmt::format("unexpected character '{}' (U+{:04X})", Sample(text), code);
}

std::optional<int32_t> ParseHex(std::string_view text, size_t at, size_t digits) {
  if (at + digits > text.size()) return std::nullopt;
  uint32_t value = 0;
  const char* end = text.data() + at + digits;
  if (std::from_chars(text.data() + at, end, value, 16).ptr != end) return std::nullopt;
  return static_cast<int32_t>(value);
}

std::optional<std::string> DecodeHex(std::string_view text) {
  std::string bytes;
  for (size_t at = 0; at < text.size(); at += 2) {
    const std::optional<int32_t> byte = ParseHex(text, at, 2);
    if (!byte) return std::nullopt;
    bytes += static_cast<char>(*byte);
  }
  return bytes;
}

// Resolves the escapes of U&'...': four digits, or a plus sign and six.
std::optional<std::string> DecodeUnicode(std::string_view text, char escape) {
  std::string decoded;
  int32_t high_surrogate = 0;
  for (size_t at = 0; at < text.size();) {
    if (text[at] != escape || (at + 1 < text.size() && text[at + 1] == escape)) {
      decoded += text[at];
      at += text[at] == escape ? 2 : 1;
      continue;
    }
    const bool wide = text.substr(at + 1).starts_with('+');
    std::optional<int32_t> code = ParseHex(text, at + 1 + wide, wide ? 6 : 4);
    at += wide ? 8 : 5;
    if (!code) return std::nullopt;
    if (high_surrogate == 0 && *code >> 10 == 0x36) {
      high_surrogate = *code;
      continue;
    }
    if (high_surrogate != 0 && *code >> 10 == 0x37) {
      code = 0x10000 + ((std::exchange(high_surrogate, 0) & 0x3FF) << 10) + (*code & 0x3FF);
    }
    if (!utf8proc_codepoint_valid(*code)) return std::nullopt;
    utf8proc_uint8_t bytes[4];
    decoded.append(reinterpret_cast<char*>(bytes), utf8proc_encode_char(*code, bytes));
  }
  if (high_surrogate != 0) return std::nullopt;
  return decoded;
}

class Lexer {
 public:
  Lexer(std::string_view sql, SourceSpan range) : sql_(sql.substr(0, range.end)), at_(range.begin) {}

  Token Next() {
    const SourceSpan hints = SkipSpaceAndComments();
    const uint32_t begin = at_;
    Token token = Read();
    token.span = {begin, at_};
    token.hints = hints;
    return token;
  }

 private:
  struct Character {
    int32_t code;
    uint32_t length;
  };

  static Token Invalid(std::string problem) { return {.kind = TokenKind::kInvalid, .text = std::move(problem)}; }

  char Byte(size_t ahead = 0) const { return at_ + ahead < sql_.size() ? sql_[at_ + ahead] : '\0'; }
  bool At(std::string_view text) const { return sql_.substr(at_).starts_with(text); }
  bool AtEnd() const { return at_ == sql_.size(); }

  Character Peek() const {
    utf8proc_int32_t code = 0;
    const auto length =
        utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(sql_.data() + at_), sql_.size() - at_, &code);
    return length > 0 ? Character{code, static_cast<uint32_t>(length)} : Character{kNotUtf8, 1};
  }

  // The slashes of a URL in an unquoted SET begin no comment.
  bool AtLineComment() const {
    return At("--") || (At("//") && (at_ == 0 || (sql_[at_ - 1] != ':' && sql_[at_ - 1] != '/')));
  }

  SourceSpan SkipSpaceAndComments() {
    SourceSpan hints;
    while (!AtEnd()) {
      if (const Character next = Peek(); IsSpace(next.code)) {
        at_ += next.length;
      } else if (AtLineComment()) {
        at_ = std::min(sql_.find_first_of("\r\n", at_), sql_.size());
      } else if (At("/*")) {
        const size_t close = sql_.find("*/", at_ + 2);
        if (close == std::string_view::npos) break;
        if (At("/*+")) hints = {at_ + 3, static_cast<uint32_t>(close)};
        at_ = close + 2;
      } else {
        break;
      }
    }
    return hints;
  }

  Token Read() {
    if (AtEnd()) return {};
    if (At("/*")) {
      at_ = sql_.size();
      return Invalid("this comment is never closed; end it with */");
    }
    if (At("'")) return ReadQuoted(TokenKind::kString);
    if (At("`")) return ReadQuoted(TokenKind::kQuotedName);
    if (At("\"")) {
      ReadQuoted(TokenKind::kString);
      return Invalid("double quotes have no meaning in Flink SQL; write a 'string' or a `name`");
    }
    if (At("x'") || At("X'")) return ReadBinary();
    if (At("e'") || At("E'")) return ReadEscapedString();
    if (At("u&'") || At("U&'")) return ReadUnicodeString();
    if (absl::ascii_isdigit(Byte()) || (At(".") && absl::ascii_isdigit(Byte(1)))) return ReadNumber();
    return IsWordCharacter(Peek().code) ? ReadWord() : ReadSymbol();
  }

  Token ReadQuoted(TokenKind kind) {
    const char quote = sql_[at_++];
    Token token{.kind = kind};
    bool valid = true;
    while (!AtEnd()) {
      if (Byte() == quote && Byte(1) != quote) {
        ++at_;
        return valid ? token : Invalid(ExplainStray(kNotUtf8, {}));
      }
      if (Byte() == quote || At("\r\n")) ++at_;
      const Character next = Peek();
      valid = valid && next.code != kNotUtf8;
      token.text += sql_.substr(at_, next.length);
      at_ += next.length;
    }
    return Invalid(fmt::format("this {} is never closed; end it with {}", quote == '`' ? "name" : "string", quote));
  }

  Token ReadBinary() {
    ++at_;
    Token token = ReadQuoted(TokenKind::kBinary);
    if (token.kind == TokenKind::kInvalid) return token;
    std::optional<std::string> bytes = DecodeHex(token.text);
    if (!bytes) return Invalid("a binary literal must hold pairs of hexadecimal digits");
    return {.kind = TokenKind::kBinary, .text = std::move(*bytes)};
  }

  Token ReadUnicodeString() {
    at_ += 2;
    Token token = ReadQuoted(TokenKind::kString);
    if (token.kind == TokenKind::kInvalid) return token;
    std::optional<std::string> text = DecodeUnicode(token.text, ReadEscapeClause());
    if (!text) return Invalid("a Unicode escape must be a character's code in four hexadecimal digits, as in \\00E9");
    return {.kind = TokenKind::kString, .text = std::move(*text)};
  }

  // E'...', in which a backslash means what it does in C.
  Token ReadEscapedString() {
    std::string text;  // For DecodeUnicode.
    for (at_ += 2; Byte() != '\'' || Byte(1) == '\'';) {
      if (AtEnd()) return Invalid("this string is never closed; end it with '");
      const bool is_escaped = Byte() == '\\' && at_ + 1 < sql_.size();
      if (is_escaped || Byte() == '\'') ++at_;
      if (const std::optional<int32_t> code = is_escaped ? ReadEscapedCode() : std::nullopt) {
        text += *code > 0xFFFF ? fmt::format("\\+{:06X}", *code) : fmt::format("\\{:04X}", *code);
        continue;
      }
      const Character next = Peek();
      if (next.code == kNotUtf8) return Invalid(ExplainStray(kNotUtf8, {}));
      text += next.code == '\\' ? "\\\\" : sql_.substr(at_, next.length);
      at_ += next.length;
    }
    ++at_;
    std::optional<std::string> decoded = DecodeUnicode(text, '\\');
    if (!decoded) return Invalid("an escape in this string is not the code of a character");
    return {.kind = TokenKind::kString, .text = std::move(*decoded)};
  }

  // After a backslash. Gives nothing for a character that stands for itself.
  std::optional<int32_t> ReadEscapedCode() {
    if (const size_t letter = std::string_view("bfnrt").find(Byte()); letter != std::string_view::npos) {
      ++at_;
      return "\b\f\n\r\t"[letter];
    }
    const bool is_octal = absl::ascii_isdigit(Byte());
    const size_t most = is_octal ? 3 : At("x") ? 2 : At("u") ? 4 : At("U") ? 8 : 0;
    if (most == 0) return std::nullopt;
    const std::string_view digits = sql_.substr(at_ + !is_octal, most);
    uint32_t code = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), code, is_octal ? 8 : 16);
    if (error != std::errc()) return std::nullopt;
    at_ = end - sql_.data();
    return std::min<uint32_t>(code, 0xFFFFFF);
  }

  char ReadEscapeClause() {
    const uint32_t start = at_;
    SkipSpaceAndComments();
    if (ReadWord().keyword == "UESCAPE") {
      SkipSpaceAndComments();
      if (Byte() == '\'' && Byte(2) == '\'') {
        at_ += 3;
        return sql_[at_ - 2];
      }
    }
    at_ = start;
    return '\\';
  }

  void SkipDigits() {
    while (absl::ascii_isdigit(Byte())) ++at_;
  }

  Token ReadNumber() {
    const uint32_t begin = at_;
    SkipDigits();
    if (At(".")) {
      ++at_;
      SkipDigits();
    }
    const size_t sign = Byte(1) == '+' || Byte(1) == '-';
    if ((At("e") || At("E")) && absl::ascii_isdigit(Byte(1 + sign))) {
      at_ += 1 + sign;
      SkipDigits();
    }
    return {.kind = TokenKind::kNumber, .text = std::string(sql_.substr(begin, at_ - begin))};
  }

  Token ReadWord() {
    const uint32_t begin = at_;
    for (Character next = Peek(); IsWordCharacter(next.code); next = Peek()) at_ += next.length;
    const std::string word(sql_.substr(begin, at_ - begin));
    return {.kind = TokenKind::kWord, .text = word, .keyword = absl::AsciiStrToUpper(word)};
  }

  Token ReadSymbol() {
    const Character next = Peek();
    std::string_view symbol = sql_.substr(at_, next.length);
    bool known = kSymbols.find(Byte()) != std::string_view::npos;
    for (const std::string_view candidate : kLongSymbols) {
      if (!At(candidate)) continue;
      symbol = candidate;
      known = true;
    }
    at_ += symbol.size();
    if (!known) return Invalid(ExplainStray(next.code, symbol));
    return {.kind = TokenKind::kSymbol, .text = std::string(symbol), .keyword = std::string(symbol)};
  }

  std::string_view sql_;
  uint32_t at_;
};

}  // namespace

std::vector<Token> Tokenize(std::string_view sql, SourceSpan range) {
  Lexer lexer(sql, range);
  std::vector<Token> tokens;
  do {
    tokens.push_back(lexer.Next());
  } while (tokens.back().kind != TokenKind::kEnd && tokens.size() <= kMaxTokens);
  if (tokens.back().kind == TokenKind::kEnd) return tokens;
  tokens.back() = {.kind = TokenKind::kInvalid,
                   .span = {tokens.back().span.begin, range.end},
                   .text = fmt::format("the statement has more than {} words, values and symbols", kMaxTokens)};
  tokens.push_back({.span = {range.end, range.end}});
  return tokens;
}

void ForEachToken(std::string_view sql, absl::FunctionRef<bool(Token)> visit) {
  Lexer lexer(sql, {0, static_cast<uint32_t>(sql.size())});
  while (true) {
    Token token = lexer.Next();
    const bool is_end = token.kind == TokenKind::kEnd;
    if (!visit(std::move(token)) || is_end) return;
  }
}

}  // namespace millrace::planner
