#include "connectors/formats/json/json_text.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "core/text/number_text.h"
#include "core/text/utf8.h"

namespace millrace::connectors::json {
namespace {

void AppendCodeUnit(char32_t unit, Buffer& out) {
  out.Append("\\u");
  for (int shift = 12; shift >= 0; shift -= 4) out.Append("0123456789ABCDEF"[unit >> shift & 0xF]);
}

void AppendEscape(char c, Buffer& out) {
  for (const char letter : {'"', '\\', 'n', 't', 'r', 'b', 'f'}) {
    if (EscapedCharacter(letter) != c) continue;
    out.Append('\\');
    return out.Append(letter);
  }
  AppendCodeUnit(c, out);
}

bool IsPlain(unsigned char c) { return c >= ' ' && c != '"' && c != '\\' && c < 0x80; }

// How many bytes at the front are ASCII that needs no escape. A text's last block overlaps the one before it.
[[gnu::always_inline]] inline size_t PlainPrefix(std::string_view text) {
#ifdef __SSE2__
  constexpr size_t kBlock = sizeof(__m128i);
  const auto address = [&](size_t at) { return reinterpret_cast<const __m128i*>(text.data() + at); };
  for (size_t at = 0; text.size() >= kBlock; at = std::min(at + kBlock, text.size() - kBlock)) {
    if (const unsigned found = SpecialBytes(_mm_loadu_si128(address(at)))) return at + std::countr_zero(found);
    if (at + kBlock == text.size()) return text.size();
  }
  if (text.size() >= kBlock / 2) {
    const __m128i both_ends =
        _mm_unpacklo_epi64(_mm_loadl_epi64(address(0)), _mm_loadl_epi64(address(text.size() - kBlock / 2)));
    if (SpecialBytes(both_ends) == 0) return text.size();
  }
#endif
  return std::ranges::find_if_not(text, IsPlain) - text.begin();
}

// Takes \uXXXX from the front.
std::optional<char32_t> ConsumeCodeUnit(std::string_view& text) {
  if (text.size() < 6 || !text.starts_with("\\u")) return std::nullopt;
  uint32_t unit = 0;
  if (std::from_chars(text.data() + 2, text.data() + 6, unit, 16).ptr != text.data() + 6) return std::nullopt;
  text.remove_prefix(6);
  return unit;
}

bool ConsumeDigits(std::string_view& text) {
  const size_t before = text.size();
  while (!text.empty() && IsDigit(text.front())) text.remove_prefix(1);
  return text.size() < before;
}

bool ConsumeAny(std::string_view& text, char one, char other) {
  if (!text.starts_with(one) && !text.starts_with(other)) return false;
  text.remove_prefix(1);
  return true;
}

}  // namespace

void AppendQuoted(std::string_view text, Buffer& out, bool escape_astral) {
  out.Append('"');
  for (size_t at = 0;;) {
    const size_t plain = PlainPrefix(text.substr(at));
    out.Append(text.substr(at, plain));
    at += plain;
    if (at == text.size()) break;
    const char32_t code_point = utf8::Decode(text, at);
    if (code_point < 0x80) {
      AppendEscape(static_cast<char>(code_point), out);
    } else if (code_point > 0xFFFF && escape_astral) {
      AppendCodeUnit(0xD800 + ((code_point - 0x10000) >> 10), out);
      AppendCodeUnit(0xDC00 + (code_point & 0x3FF), out);
    } else {
      utf8::Append(code_point, out);
    }
  }
  out.Append('"');
}

bool AppendUnescaped(std::string_view body, Buffer& out) {
  for (size_t backslash; (backslash = body.find('\\')) != std::string_view::npos;) {
    out.Append(body.substr(0, backslash));
    body.remove_prefix(backslash);
    if (const char escaped = body.size() < 2 ? '\0' : EscapedCharacter(body[1])) {
      out.Append(escaped);
      body.remove_prefix(2);
      continue;
    }
    std::optional<char32_t> unit = ConsumeCodeUnit(body);
    if (!unit) return false;
    std::string_view rest = body;
    const std::optional<char32_t> low = (*unit & 0xFC00) == 0xD800 ? ConsumeCodeUnit(rest) : std::nullopt;
    if (low && (*low & 0xFC00) == 0xDC00) {
      unit = 0x10000 + ((*unit & 0x3FF) << 10) + (*low & 0x3FF);
      body = rest;
    }
    utf8::Append(*unit, out);
  }
  out.Append(body);
  return true;
}

bool IsNumber(std::string_view token) {
  ConsumeAny(token, '-', '-');
  if (!ConsumeDigits(token)) return token == "NaN" || token == "Infinity";
  if (ConsumeAny(token, '.', '.') && !ConsumeDigits(token)) return false;
  if (ConsumeAny(token, 'e', 'E')) {
    ConsumeAny(token, '+', '-');
    if (!ConsumeDigits(token)) return false;
  }
  return token.empty();
}

bool Repair(std::string_view message, Buffer& out) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  out.Clear();
  size_t depth = 0;
  bool in_string = false;
  for (size_t at = message.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0; at < message.size(); ++at) {
    const char c = message[at];
    if (in_string && static_cast<unsigned char>(c) < ' ') {
      AppendEscape(c, out);
      continue;
    }
    out.Append(c);
    if (c == '"') in_string = !in_string;
    if (in_string) {
      if (c == '\\' && ++at < message.size()) out.Append(message[at]);
    } else if (c == '{' || c == '[') {
      ++depth;
    } else if ((c == '}' || c == ']') && --depth == 0) {
      // A second value would be lost without a word, so it stays an error.
      return message.find_first_of("{[\"", at) == std::string_view::npos && out.view() != message;
    }
  }
  return false;
}

}  // namespace millrace::connectors::json
