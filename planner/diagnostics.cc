#include "planner/diagnostics.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <utf8proc.h>

#include <algorithm>
#include <vector>

#include "core/error_codes.h"
#include "core/settings/settings.h"

namespace millrace::planner {
namespace {

constexpr size_t kExcerptMargin = 70;  // Bytes of a long line shown on each side of the caret.

bool IsKeyCharacter(char c) { return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_'; }
bool IsContinuation(char c) { return (c & 0xC0) == 0x80; }

size_t Skip(std::string_view text, size_t at, std::string_view characters) {
  return std::min(text.find_first_not_of(characters, at), text.size());
}

// The end of the value that begins at `at`. A quote closes a string only where an option can end, so that a value
// with a stray quote in it stays hidden.
size_t EndOfValue(std::string_view sql, size_t at, bool quoted) {
  if (!quoted) return std::min(sql.find_first_of(";\r\n", at), sql.size());
  for (; at < sql.size(); ++at) {
    if (sql[at] != '\'') continue;
    if (at + 1 == sql.size() || std::string_view(",); \t\r\n").find(sql[at + 1]) != std::string_view::npos) break;
    if (sql[at + 1] == '\'') ++at;
  }
  return at;
}

// As in scheme://user:password@host.
void MarkUrlPasswords(std::string_view sql, std::vector<bool>& secret) {
  for (size_t at = sql.find("://"); at != std::string_view::npos; at = sql.find("://", at + 3)) {
    const size_t begin = at + 3;
    const std::string_view authority = sql.substr(begin, sql.find_first_of("/' \t\r\n", begin) - begin);
    const size_t colon = authority.find(':');
    const size_t host = authority.rfind('@');
    if (host == std::string_view::npos || colon > host) continue;
    for (size_t i = colon + 1; i < host; ++i) secret[begin + i] = true;
  }
}

// Marks the bytes of secret values. It reads characters and not tokens, since the text may be malformed.
std::vector<bool> FindSecrets(std::string_view sql) {
  constexpr std::string_view kQuotes = "'\"`\xE2\x80\x98\x99\x9C\x9D";  // With the bytes of the typographic ones.
  std::vector<bool> secret(sql.size());
  MarkUrlPasswords(sql, secret);
  for (size_t at = 0; at < sql.size(); ++at) {
    const size_t begin = at;
    while (at < sql.size() && IsKeyCharacter(sql[at])) ++at;
    const std::string_view key = sql.substr(begin, at - begin);
    if (key.empty() || !IsSecretKey(key)) continue;
    const size_t after_key = Skip(sql, at, kQuotes);
    const size_t value = Skip(sql, after_key, " \t\r\n=:");
    if (value == after_key || value == sql.size()) continue;
    const bool quoted = sql[value] == '\'';
    const bool is_option = after_key > at || key.find('.') != std::string_view::npos || sql[at] == '=';
    if (!quoted && !is_option) continue;
    at = EndOfValue(sql, value + quoted, quoted);
    std::fill(secret.begin() + value + quoted, secret.begin() + at, true);
  }
  return secret;
}

struct Shown {
  std::string text;
  size_t width = 0;
};

// Bytes `begin` to `end`, made safe for one line of a terminal.
Shown Show(std::string_view sql, const std::vector<bool>& secret, size_t begin, size_t end) {
  Shown shown;
  for (size_t at = begin; at < end;) {
    if (secret[at]) {
      while (at < end && secret[at]) ++at;
      shown.text += kMasked;
      shown.width += kMasked.size();
      continue;
    }
    utf8proc_int32_t code = 0;
    const auto length = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(sql.data() + at), end - at, &code);
    const bool printable = length > 0 && code >= ' ' && (code < 0x7F || code >= 0xA0);
    shown.text += printable ? sql.substr(at, length) : (length > 0 ? " " : "?");
    shown.width += printable ? utf8proc_charwidth(code) : 1;
    at += length > 0 ? length : 1;
  }
  return shown;
}

std::string Excerpt(std::string_view sql, SourceSpan where, uint32_t first_line) {
  const size_t at = std::min<size_t>(where.begin, sql.size());
  const size_t line_begin = sql.substr(0, at).rfind('\n') + 1;
  const size_t line_end = std::min(sql.find_first_of("\r\n", at), sql.size());
  size_t begin = at - std::min(at - line_begin, kExcerptMargin);
  size_t end = std::min(line_end, at + kExcerptMargin);
  while (begin < at && IsContinuation(sql[begin])) ++begin;
  while (end > at && end < line_end && IsContinuation(sql[end])) --end;
  const size_t marked_end = std::clamp<size_t>(where.end, at, end);

  const std::vector<bool> secret = FindSecrets(sql);
  const std::string lead = fmt::format("  line {}: {}", first_line + std::count(sql.begin(), sql.begin() + at, '\n'),
                                       begin > line_begin ? "..." : "");
  const Shown before = Show(sql, secret, begin, at);
  const Shown marked = Show(sql, secret, at, marked_end);
  return fmt::format("{}{}{}{}{}\n{}{}", lead, before.text, marked.text, Show(sql, secret, marked_end, end).text,
                     end < line_end ? "..." : "", std::string(lead.size() + before.width, ' '),
                     std::string(std::max<size_t>(marked.width, 1), '^'));
}

}  // namespace

void Reject(SourceSpan where, std::string message, std::string hint) {
  throw Error({.fault = Fault::kQuery, .where = where, .message = std::move(message), .hint = std::move(hint)});
}

void RejectUnknown(SourceSpan where, std::string name, std::string message, std::string hint) {
  throw Error(Fault::kQuery, std::move(message), std::move(hint))
      .At(where)
      .About(ErrorCode::kUnknownObject, std::move(name));
}

void RefuseUnsupported(SourceSpan where, std::string_view feature, std::string hint) {
  throw Error({.fault = Fault::kUnsupported,
               .where = where,
               .message = fmt::format("{} is not supported", feature),
               .hint = std::move(hint)});
}

void Relocating(SourceSpan where, std::string_view context, const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    ErrorDetails details = error.Within(context).details();
    details.where = where;
    throw Error(std::move(details));
  }
}

Error WithExcerpt(const Error& error, std::string_view sql, uint32_t first_line) {
  ErrorDetails details = error.details();
  if (details.where) details.message += "\n" + Excerpt(sql, *details.where, first_line);
  return Error(std::move(details));
}

std::string MaskSecrets(std::string_view sql) {
  const std::vector<bool> secret = FindSecrets(sql);
  std::string masked;
  for (size_t at = 0; at < sql.size(); ++at) {
    if (!secret[at]) {
      masked += sql[at];
    } else if (at == 0 || !secret[at - 1]) {
      masked += kMasked;
    }
  }
  return masked;
}

}  // namespace millrace::planner
