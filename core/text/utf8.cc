#include "core/text/utf8.h"

#include <cstring>
#include <optional>

namespace millrace::utf8 {
namespace {

constexpr uint64_t kHighBits = 0x8080808080808080;

uint64_t LoadWord(const char* bytes) {
  uint64_t word;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

// On failure, `position` moves past the longest start of a valid sequence, and at least one byte.
std::optional<char32_t> TryDecode(std::string_view text, size_t& position) {
  const auto lead = static_cast<unsigned char>(text[position++]);
  if (lead < 0x80) return lead;
  if (lead < 0xC2 || lead > 0xF4) return std::nullopt;
  const int following = lead < 0xE0 ? 1 : lead < 0xF0 ? 2 : 3;
  // The second byte's range excludes overlong forms, surrogates, and numbers past U+10FFFF.
  unsigned low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  unsigned high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  char32_t code_point = lead & (0x3F >> following);
  for (int i = 0; i < following; ++i, ++position, low = 0x80, high = 0xBF) {
    if (position == text.size()) return std::nullopt;
    const auto byte = static_cast<unsigned char>(text[position]);
    if (byte < low || byte > high) return std::nullopt;
    code_point = code_point << 6 | (byte & 0x3F);
  }
  return code_point;
}

}  // namespace

bool IsAscii(std::string_view text) {
  uint64_t bits = 0;
  if (text.size() < 8) {
    for (const char byte : text) bits |= static_cast<unsigned char>(byte);
  } else {
    for (size_t i = 0; i + 8 <= text.size(); i += 8) bits |= LoadWord(text.data() + i);
    bits |= LoadWord(text.data() + text.size() - 8);
  }
  return (bits & kHighBits) == 0;
}

bool IsValid(std::string_view text) {
  if (IsAscii(text)) return true;
  for (size_t position = 0; position < text.size();) {
    if (!TryDecode(text, position)) return false;
  }
  return true;
}

size_t CountCodePoints(std::string_view text) {
  size_t continuations = 0;
  size_t i = 0;
  for (; i + 8 <= text.size(); i += 8) {
    const uint64_t word = LoadWord(text.data() + i);
    const uint64_t flags = (word & ~(word << 1) & kHighBits) >> 7;
    continuations += flags * 0x0101010101010101 >> 56;  // The product sums the bytes into the top one.
  }
  for (; i < text.size(); ++i) continuations += IsContinuation(text[i]);
  return text.size() - continuations;
}

std::string_view Prefix(std::string_view text, size_t count) {
  if (count >= text.size()) return text;
  for (size_t end = 0; end < text.size(); ++end) {
    if (!IsContinuation(text[end]) && count-- == 0) return text.substr(0, end);
  }
  return text;
}

char32_t Decode(std::string_view text, size_t& position) { return TryDecode(text, position).value_or(kReplacement); }

void Append(char32_t code_point, Buffer& out) {
  if (code_point < 0x80) return out.Append(static_cast<char>(code_point));
  if ((code_point >= 0xD800 && code_point <= 0xDFFF) || code_point > 0x10FFFF) return out.Append('?');
  const int following = code_point < 0x800 ? 1 : code_point < 0x10000 ? 2 : 3;
  out.Append(static_cast<char>(0xFF80 >> following | code_point >> (6 * following)));
  for (int i = following - 1; i >= 0; --i) out.Append(static_cast<char>(0x80 | (code_point >> (6 * i) & 0x3F)));
}

void AppendRepaired(std::string_view bytes, Buffer& out) {
  if (IsValid(bytes)) return out.Append(bytes);
  for (size_t position = 0; position < bytes.size();) Append(Decode(bytes, position), out);
}

}  // namespace millrace::utf8
