#pragma once

// UTF-16 spells a code point past U+FFFF as a pair of surrogates, and so do the escapes of Java and JSON.
namespace millrace::functions {

constexpr bool IsHighSurrogate(char32_t unit) { return unit >= 0xD800 && unit < 0xDC00; }
constexpr bool IsLowSurrogate(char32_t unit) { return unit >= 0xDC00 && unit < 0xE000; }
constexpr char32_t HighSurrogate(char32_t code_point) { return 0xD800 + ((code_point - 0x10000) >> 10); }
constexpr char32_t LowSurrogate(char32_t code_point) { return 0xDC00 + (code_point & 0x3FF); }
constexpr char32_t JoinSurrogates(char32_t high, char32_t low) {
  return 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00);
}

}  // namespace millrace::functions
