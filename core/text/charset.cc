#include "core/text/charset.h"

#include <absl/strings/ascii.h>
#include MILLRACE_GLIBC_ICONV_HEADER

#include <cerrno>

#include "core/text/utf8.h"

namespace millrace {
namespace {

// Java's UTF-16 and UTF-32 are big-endian, and iconv's have the machine's order.
std::string IconvName(const std::string& name) {
  const std::string lower = absl::AsciiStrToLower(name);
  return lower == "utf-16" || lower == "utf-32" ? name + "BE" : name;
}

// Converts from the front of `in` until it ends or holds something that cannot be converted.
void Convert(iconv_t converter, std::string_view& in, Buffer& out) {
  for (bool full = !in.empty(); full;) {
    char* from = const_cast<char*>(in.data());
    size_t left = in.size();
    size_t room = 2 * in.size() + 16;
    char* to = out.Extend(room);
    full = iconv(converter, &from, &left, &to, &room) == static_cast<size_t>(-1) && errno == E2BIG;
    out.Resize(out.size() - room);
    in = {from, left};
  }
}

// Writes what a character set with shift states or combining marks has held back, and returns to its first state.
void Finish(iconv_t converter, Buffer& out) {
  size_t room = 16;
  char* to = out.Extend(room);
  iconv(converter, nullptr, nullptr, &to, &room);
  out.Resize(out.size() - room);
}

}  // namespace

bool Charset::Exists(const std::string& name) {
  if (name.empty() || name.find('/') != std::string::npos) return false;
  const iconv_t converter = iconv_open("UTF-8", IconvName(name).c_str());
  return converter != reinterpret_cast<iconv_t>(-1) && iconv_close(converter) == 0;
}

Charset::Charset(const std::string& name)
    : to_utf8_(iconv_open("UTF-8", IconvName(name).c_str())),
      from_utf8_(iconv_open(IconvName(name).c_str(), "UTF-8")),
      marks_byte_order_(absl::AsciiStrToLower(name) == "utf-16") {}

Charset::~Charset() {
  iconv_close(to_utf8_);
  iconv_close(from_utf8_);
}

void Charset::Decode(std::string_view bytes, Buffer& out) {
  if (marks_byte_order_ && bytes.starts_with("\xFF\xFE")) return Charset("UTF-16LE").Decode(bytes.substr(2), out);
  if (marks_byte_order_ && bytes.starts_with("\xFE\xFF")) bytes.remove_prefix(2);
  for (Convert(to_utf8_, bytes, out); !bytes.empty(); Convert(to_utf8_, bytes, out)) {
    utf8::Append(utf8::kReplacement, out);
    bytes.remove_prefix(1);
  }
  Finish(to_utf8_, out);
}

void Charset::Encode(std::string_view text, Buffer& out) {
  if (marks_byte_order_ && !text.empty()) out.Append("\xFE\xFF");
  for (Convert(from_utf8_, text, out); !text.empty(); Convert(from_utf8_, text, out)) {
    std::string_view stand_in = "?";
    Convert(from_utf8_, stand_in, out);
    size_t length = 0;
    utf8::Decode(text, length);
    text.remove_prefix(length);
  }
  Finish(from_utf8_, out);
}

}  // namespace millrace
