#pragma once

#include <cstdint>
#include <string_view>

#include "core/data/buffer.h"

// UTF-8 text. Every function is safe on bytes that are not valid.
namespace millrace::utf8 {

inline constexpr char32_t kReplacement = 0xFFFD;

inline bool IsContinuation(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) == 0x80; }

bool IsAscii(std::string_view text);
bool IsValid(std::string_view text);
size_t CountCodePoints(std::string_view text);

// The first `count` code points, or the whole text if it has fewer.
std::string_view Prefix(std::string_view text, size_t count);

// The code point at `position`, which moves past it. A malformed sequence gives kReplacement.
// Requires position < text.size().
char32_t Decode(std::string_view text, size_t& position);

// A surrogate, or a number past U+10FFFF, is written as '?', as Java writes it.
void Append(char32_t code_point, Buffer& out);
// The bytes, with kReplacement for each malformed sequence.
void AppendRepaired(std::string_view bytes, Buffer& out);

}  // namespace millrace::utf8
