#include "client/output/cells.h"

#include <utf8proc.h>

#include <algorithm>

#include "core/text/utf8.h"

namespace millrace {
namespace {

size_t TakeCharacter(std::string_view text, size_t& position) {
  const char32_t code_point = utf8::Decode(text, position);
  return code_point < 0x80 ? 1 : utf8proc_charwidth(static_cast<int32_t>(code_point));
}

}  // namespace

size_t WidthOf(std::string_view text) {
  size_t width = 0;
  for (size_t position = 0; position < text.size();) width += TakeCharacter(text, position);
  return width;
}

std::string_view Clipped(std::string_view text, size_t cells) {
  for (size_t position = 0, width = 0; position < text.size();) {
    const size_t before = position;
    width += TakeCharacter(text, position);
    if (width > cells) return text.substr(0, before);
  }
  return text;
}

std::string FittedCell(std::string_view text, size_t cells) {
  const std::string_view mark = Clipped(text, cells).size() < text.size() ? Clipped("...", cells) : "";
  text = Clipped(text, cells - mark.size());
  return std::string(cells - mark.size() - WidthOf(text), ' ').append(text).append(mark);
}

}  // namespace millrace
