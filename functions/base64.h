#pragma once

#include <string>
#include <string_view>

#include "core/data/buffer.h"

namespace millrace::functions {

void AppendBase64(std::string_view bytes, Buffer& out);
std::string Base64Of(std::string_view bytes);
// The padding may be left out. False if the text is malformed.
bool DecodeBase64(std::string_view text, Buffer& out);

}  // namespace millrace::functions
