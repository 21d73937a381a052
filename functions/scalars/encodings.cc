#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "core/error.h"
#include "core/text/charset.h"
#include "core/text/utf8.h"
#include "functions/base64.h"
#include "functions/casts/from_text.h"
#include "functions/casts/to_text.h"
#include "functions/scalars/scalars.h"

namespace millrace::functions {
namespace {

template <int kBase>
void IntegerInBase(int64_t value, Buffer& out) {
  char text[64];
  char* const end = std::to_chars(text, std::end(text), static_cast<uint64_t>(value), kBase).ptr;
  std::transform(text, end, out.Extend(end - text), [](char c) { return c >= 'a' ? c - 'a' + 'A' : c; });
}

void HexOfText(std::string_view text, Buffer& out) { AppendHex(text, HexCase::kUpper, out); }

// In Flink a digit without a partner must be valid, but gives a zero byte.
bool Unhex(std::string_view text, Buffer& out) {
  if (text.size() % 2 != 0) {
    if (!ParseHex(text.substr(0, 1))) return false;
    out.Append('\0');
    text.remove_prefix(1);
  }
  for (; !text.empty(); text.remove_prefix(2)) {
    const std::optional<uint32_t> byte = ParseHex(text.substr(0, 2));
    if (!byte) return false;
    out.Append(static_cast<char>(*byte));
  }
  return true;
}

void BytesToBase64(Bytes bytes, Buffer& out) { AppendBase64(bytes.view, out); }

void FromBase64(std::string_view text, Buffer& out) {
  if (!DecodeBase64(text, out)) ThrowBadValue(fmt::format("FROM_BASE64 cannot read '{}'", Sample(text)));
}
void BytesFromBase64(Bytes text, Buffer& out) { FromBase64(text.view, out); }

struct NamedCharset {
  explicit NamedCharset(std::string_view name) : charset(Checked(std::string(name))) {}

  static std::string Checked(std::string name) {
    if (!Charset::Exists(name)) ThrowBadValue(fmt::format("unknown character set '{}'", Sample(name)));
    return name;
  }

  mutable Charset charset;
};

void Encode(std::string_view text, const NamedCharset& to, Buffer& out) { to.charset.Encode(text, out); }
void Decode(Bytes bytes, const NamedCharset& from, Buffer& out) { from.charset.Decode(bytes.view, out); }

void UrlEncode(std::string_view text, Buffer& out) {
  for (const char& c : text) {
    const bool alphanumeric = (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
    if (alphanumeric || c == '-' || c == '_' || c == '.' || c == '*') {
      out.Append(c);
    } else if (c == ' ') {
      out.Append('+');
    } else {
      out.Append('%');
      AppendHex({&c, 1}, HexCase::kUpper, out);
    }
  }
}

bool UrlDecode(std::string_view text, const Call& call, Buffer& out) {
  Buffer& bytes = call.State<Buffer>();
  bytes.Clear();
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '%') {
      bytes.Append(text[i] == '+' ? ' ' : text[i]);
      continue;
    }
    const std::optional<uint32_t> byte = i + 2 < text.size() ? ParseHex(text.substr(i + 1, 2)) : std::nullopt;
    if (!byte) return false;
    bytes.Append(static_cast<char>(*byte));
    i += 2;
  }
  utf8::AppendRepaired(bytes.view(), out);
  return true;
}

}  // namespace

void RegisterEncodings(Registry& r) {
  r.Section("Encodings and hashes");
  r.Add("BIN(integer)", "The 64 bits of the integer, without zeros in front.").Scalar<&IntegerInBase<2>>();
  r.Add("HEX(integer or text)", "The integer, or the bytes of the text, in hexadecimal.")
      .Scalar<&IntegerInBase<16>>()
      .Scalar<&HexOfText>();
  r.Add("UNHEX(text)", "The bytes that the hexadecimal digits spell, or NULL.").Scalar<&Unhex>(BytesType);
  r.Add("TO_BASE64(text or bytes)", "The bytes in Base64.").Scalar<&AppendBase64>().Scalar<&BytesToBase64>();
  r.Add("FROM_BASE64(text)", "The text that the Base64 spells.").Scalar<&FromBase64>().Scalar<&BytesFromBase64>();
  r.Add("ENCODE(text, charset)", "The bytes of the text in a character set.").Scalar<&Encode>(BytesType);
  r.Add("DECODE(bytes, charset)", "The text that the bytes spell in a character set.").Scalar<&Decode>();
  r.Add("URL_ENCODE(text)", "The text as a form in a URL holds it.").Scalar<&UrlEncode>().AlwaysNullable();
  r.Add("URL_DECODE(text)", "The reverse, or NULL for a malformed escape.").Scalar<&UrlDecode>();
}

}  // namespace millrace::functions
