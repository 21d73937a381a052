#pragma once

#include <string_view>

#include "core/data/buffer.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

// JSON's strings and numbers as text.
namespace millrace::connectors::json {

#ifdef __SSE2__
// A bit for each byte that is a quote, a backslash, a control character or not ASCII.
inline unsigned SpecialBytes(__m128i bytes) {
  const __m128i marks =
      _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('"')), _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\')));
  return _mm_movemask_epi8(_mm_or_si128(marks, _mm_cmplt_epi8(bytes, _mm_set1_epi8(' '))));
}
#endif

// What a backslash and this letter stand for, or 0.
inline char EscapedCharacter(char letter) {
  switch (letter) {
    case '"':
    case '\\':
    case '/':
      return letter;
    case 'b':
      return '\b';
    case 'f':
      return '\f';
    case 'n':
      return '\n';
    case 'r':
      return '\r';
    case 't':
      return '\t';
    default:
      return 0;
  }
}

// Appends the text between quotes, escaped as Jackson escapes it. Jackson writes a character beyond U+FFFF as an
// escaped surrogate pair in messages, and as it stands in strings.
void AppendQuoted(std::string_view text, Buffer& out, bool escape_astral = true);

// Takes what stands between the quotes. Returns false for an escape that JSON lacks.
bool AppendUnescaped(std::string_view body, Buffer& out);

// Also true for NaN and the infinities, which Python writes.
bool IsNumber(std::string_view token);

// Flink takes two things that are not JSON: control characters inside strings, and stray text after the value.
// Writes the message without them. Returns false if there is nothing of the kind to put right.
bool Repair(std::string_view message, Buffer& out);

}  // namespace millrace::connectors::json
