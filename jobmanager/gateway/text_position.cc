#include "jobmanager/gateway/text_position.h"

#include <algorithm>

#include "core/text/utf8.h"

namespace millrace {
namespace {

uint32_t TakeCharacter(std::string_view text, size_t& position) {
  return utf8::Decode(text, position) > 0xFFFF ? 2 : 1;
}

}  // namespace

TextRange RangeOf(SourceSpan span, std::string_view sql, uint32_t first_line) {
  const auto line = [&](std::string_view before) {
    return first_line + static_cast<uint32_t>(std::ranges::count(before, '\n'));
  };
  const auto column = [](std::string_view before) {
    return CountUtf16Units(before.substr(before.rfind('\n') + 1)) + 1;
  };
  const std::string_view to_begin = sql.substr(0, span.begin);
  const std::string_view to_end = sql.substr(0, std::max(span.begin, span.end));
  return {line(to_begin), column(to_begin), line(to_end), column(to_end)};
}

uint32_t CountUtf16Units(std::string_view text) {
  uint32_t units = 0;
  for (size_t position = 0; position < text.size();) units += TakeCharacter(text, position);
  return units;
}

size_t BytesOfUtf16Units(std::string_view text, size_t units) {
  size_t position = 0;
  for (size_t taken = 0; taken < units && position < text.size();) taken += TakeCharacter(text, position);
  return position;
}

}  // namespace millrace
