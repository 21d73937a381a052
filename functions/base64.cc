#include "functions/base64.h"

#include <absl/strings/escaping.h>

namespace millrace::functions {

void AppendBase64(std::string_view bytes, Buffer& out) { out.Append(absl::Base64Escape(bytes)); }

std::string Base64Of(std::string_view bytes) { return absl::Base64Escape(bytes); }

bool DecodeBase64(std::string_view text, Buffer& out) {
  thread_local std::string bytes;
  // Abseil skips white space and takes a dot for padding, and Java does neither.
  if (text.find_first_of(" \t\n\v\f\r.") != std::string_view::npos) return false;
  if (!absl::Base64Unescape(text, &bytes)) return false;
  out.Append(bytes);
  return true;
}

}  // namespace millrace::functions
