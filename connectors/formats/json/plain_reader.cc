#include "connectors/formats/json/plain_reader.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <bit>

#include "connectors/formats/json/json_text.h"
#include "connectors/formats/map_keys.h"
#include "connectors/formats/scalar_text.h"
#include "core/text/number_text.h"
#include "core/text/utf8.h"
#include "core/time/datetime.h"

// The zero after the message matches no rule, so no loop needs to look for the end.
namespace millrace::connectors::json {
namespace {

constexpr int kMaxSkippedDepth = 32;
constexpr int kMostSafeDigits = 18;

// The first quote, backslash, control character or byte that is not ASCII.
[[gnu::always_inline]] inline const char* FindSpecial(const char* at) {
#ifdef __SSE2__
  for (;; at += sizeof(__m128i)) {
    const unsigned found = SpecialBytes(_mm_loadu_si128(reinterpret_cast<const __m128i*>(at)));
    if (found != 0) return at + std::countr_zero(found);
  }
#else
  while (static_cast<signed char>(*at) >= ' ' && *at != '"' && *at != '\\') ++at;
  return at;
#endif
}

// The closing quote of a string whose first special byte is at `at`. Null if the string is not valid.
const char* FindUnusualEnd(const char* begin, const char* at, bool& has_escapes) {
  bool is_ascii = true;
  for (; *at != '"'; at = FindSpecial(at)) {
    if (*at == '\\') {
      has_escapes = true;
      const bool is_code_unit = at[1] == 'u' && std::all_of(at + 2, at + 6, absl::ascii_isxdigit);
      if (!is_code_unit && EscapedCharacter(at[1]) == 0) return nullptr;
      at += is_code_unit ? 6 : 2;
      continue;
    }
    if (static_cast<unsigned char>(*at) < ' ') return nullptr;
    is_ascii = false;
    while (static_cast<signed char>(*at) < 0) ++at;
  }
  return is_ascii || utf8::IsValid({begin, at}) ? at : nullptr;
}

// Checks a string without reading it.
[[gnu::always_inline]] inline const char* SkipString(const char* at) {
  if (*at != '"') return nullptr;
  const char* end = FindSpecial(at + 1);
  bool has_escapes = false;
  if (*end != '"') end = FindUnusualEnd(at + 1, end, has_escapes);
  return end != nullptr ? end + 1 : nullptr;
}

[[gnu::always_inline]] inline const char* SkipSpaces(const char* at) {
  while (static_cast<unsigned char>(*at) <= ' ' && (*at == ' ' || *at == '\n' || *at == '\t' || *at == '\r')) {
    ++at;
  }
  return at;
}

// Passes a comma or a colon, and the spaces around it. Returns null if something else stands there.
[[gnu::always_inline]] inline const char* Pass(const char* at, char mark) {
  if (*at != mark) [[unlikely]] {
    at = SkipSpaces(at);
    if (*at != mark) return nullptr;
  }
  return SkipSpaces(at + 1);
}

bool IsNull(const char* at) { return std::memcmp(at, "null", 4) == 0; }

// A number, true or false. Empty if none stands there.
std::string_view BareToken(const char* at) {
  const char* end = at;
  const auto pass_digits = [&] {
    const char* const first = end;
    while (IsDigit(*end)) ++end;
    return end > first;
  };
  if (*end == '-') ++end;
  bool is_plain_number = pass_digits();
  if (is_plain_number && *end == '.') {
    ++end;
    is_plain_number = pass_digits();
  }
  if (is_plain_number && (*end == ',' || *end == '}')) return {at, end};
  while (*end > ' ' && *end != ',' && *end != '}' && *end != ']') ++end;
  const std::string_view token(at, end);
  return IsNumber(token) || token == "true" || token == "false" ? token : "";
}

// A fraction or an exponent is left for the caller to stumble over.
template <typename T>
[[gnu::always_inline]] inline const char* ReadInteger(const char* at, Column& out) {
  const bool negative = *at == '-';
  const char* const first = at += negative;
  uint64_t magnitude = 0;
  for (; IsDigit(*at); ++at) magnitude = magnitude * 10 + static_cast<uint64_t>(*at - '0');
  if (at == first || at - first > kMostSafeDigits + 1 || magnitude > uint64_t{std::numeric_limits<T>::max()}) {
    return nullptr;
  }
  out.Append<T>(negative ? -static_cast<T>(magnitude) : static_cast<T>(magnitude));
  return at;
}

// Calls `read_item` at each item between the bracket at `at` and `closing`.
template <typename ReadItem>
[[gnu::always_inline]] inline const char* ReadItems(const char* at, char closing, ReadItem read_item) {
  at = SkipSpaces(at + 1);
  if (*at == closing) return at + 1;
  while (true) {
    at = read_item(at);
    if (at == nullptr) return nullptr;
    if (*at != ',') {
      at = SkipSpaces(at);
      if (*at != ',') return *at == closing ? at + 1 : nullptr;
    }
    at = SkipSpaces(at + 1);
  }
}

}  // namespace

bool PlainReader::TryRead(std::string_view message) {
  if (message.front() != '{' || ReadObject(message.data(), root_, nullptr) != message.data() + message.size()) {
    return false;
  }
  builder_.FinishRow();
  return true;
}

[[gnu::always_inline]] inline const char* PlainReader::ReadString(const char* at, std::string_view& text) {
  if (*at != '"') return nullptr;
  const char* const end = FindSpecial(at + 1);
  if (*end != '"') return ReadUnusualString(at + 1, end, text);
  text = {at + 1, end};
  return end + 1;
}

const char* PlainReader::ReadUnusualString(const char* begin, const char* at, std::string_view& text) {
  bool has_escapes = false;
  at = FindUnusualEnd(begin, at, has_escapes);
  if (at == nullptr) return nullptr;
  text = {begin, at};
  if (has_escapes) {
    unescaped_.Clear();
    if (!AppendUnescaped(text, unescaped_)) return nullptr;
    text = unescaped_.view();
  }
  return at + 1;
}

[[gnu::always_inline]] inline const char* PlainReader::ReadValue(const char* at, ReadNode& node, Column& out) {
  switch (node.type.kind()) {
    case TypeKind::kBigInt:
      return ReadInteger<int64_t>(at, out);
    case TypeKind::kInt:
      return ReadInteger<int32_t>(at, out);
    case TypeKind::kVarchar: {
      if (*at != '"') return ReadOther(at, node, out);
      std::string_view text;
      at = ReadString(at, text);
      if (at != nullptr) out.AppendBytes(text);
      return at;
    }
    case TypeKind::kRow:
      return *at == '{' ? ReadObject(at, node, &out) : nullptr;
    case TypeKind::kTimestamp:
      if (const char* end = ReadTimestamp(at, out)) return end;
      [[fallthrough]];
    default:
      return ReadOther(at, node, out);
  }
}

// Without a parent, it fills the builder's columns, where NULLs may be left out.
const char* PlainReader::ReadObject(const char* at, ReadNode& node, Column* parent) {
  const size_t row = parent != nullptr ? parent->size() : builder_.rows();
  uint32_t place = ObjectShape::kStart;
  size_t filled = 0;
  at = ReadItems(at, '}', [&](const char* item) __attribute__((always_inline)) -> const char* {
    std::string_view text;
    if (*item == '"' && node.shape.Predict(item + 1, place)) [[likely]] {
      item += node.shape.QuotedLengthAt(place);
    } else {
      item = ReadString(item, text);
      if (item == nullptr) return nullptr;
      node.shape.Find(text, place);
    }
    item = Pass(item, ':');
    if (item == nullptr) return nullptr;
    const int32_t index = node.shape.FieldAt(place);
    if (index == ObjectShape::kUnwanted) return *item == '"' ? SkipString(item) : Skip(item, 0);
    Column& out = parent != nullptr ? parent->mutable_child(index) : builder_.lagging_column(index);
    if (out.size() > row) return nullptr;
    if (IsNull(item)) return item + 4;
    if (out.size() < row) out.AppendNulls(row - out.size());
    ++filled;
    return ReadValue(item, node.children[index], out);
  });
  if (at == nullptr || parent == nullptr) return at;
  for (size_t i = 0; filled < node.children.size() && i < node.children.size(); ++i) {
    if (parent->child(i).size() == row) parent->mutable_child(i).AppendNull();
  }
  parent->FinishRow();
  return at;
}

const char* PlainReader::ReadOther(const char* at, ReadNode& node, Column& out) {
  std::string_view text;
  if (node.type.IsNested()) {
    const bool is_map = node.type.kind() != TypeKind::kArray;
    if (*at != (is_map ? '{' : '[')) return nullptr;
    Column& values = out.mutable_child(is_map);
    at = ReadItems(at, is_map ? '}' : ']', [&](const char* item) -> const char* {
      if (is_map) {
        item = ReadString(item, text);
        if (item != nullptr) item = Pass(item, ':');
        if (item == nullptr) return nullptr;
        out.mutable_child(0).AppendBytes(text);
      }
      builder_.CountItem();
      if (!IsNull(item)) return ReadValue(item, node.children.back(), values);
      values.AppendNull();
      return item + 4;
    });
    if (at != nullptr) {
      if (is_map) {
        FinishMap(out);
      } else {
        out.FinishList();
      }
    }
    return at;
  }
  const bool is_quoted = *at == '"';
  if (is_quoted) {
    at = ReadString(at, text);
  } else {
    text = BareToken(at);
    at = text.empty() ? nullptr : at + text.size();
  }
  if (at == nullptr || (node.type.kind() == TypeKind::kBoolean && text != "true" && text != "false")) return nullptr;
  return AppendParsed(text, out) ? at : nullptr;
}

// "yyyy-MM-dd HH:mm:ss" and up to as many digits of a fraction as the column keeps.
const char* PlainReader::ReadTimestamp(const char* at, Column& out) {
  if (*at++ != '"' || out.layout() != Layout::kInt64) return nullptr;
  if (std::memcmp(at, last_minute_, sizeof(last_minute_)) != 0) {
    const std::optional<Timestamp> minute = ParseTimestamp({at, sizeof(last_minute_)});
    if (!minute) return nullptr;
    std::memcpy(last_minute_, at, sizeof(last_minute_));
    last_minute_micros_ = minute->ToMicros();
  }
  at += sizeof(last_minute_);
  if (at[0] != ':' || at[1] < '0' || at[1] > '5' || !IsDigit(at[2])) return nullptr;
  int64_t micros = last_minute_micros_ + ((at[1] - '0') * 10 + (at[2] - '0')) * int64_t{1'000'000};
  at += 3;
  if (*at == '.' && IsDigit(at[1])) {
    constexpr int32_t kMicrosOfDigit[] = {100'000, 10'000, 1000, 100, 10, 1};
    ++at;
    for (int digit = 0; digit < out.type().precision() && IsDigit(*at); ++digit, ++at) {
      micros += int64_t{*at - '0'} * kMicrosOfDigit[digit];
    }
  }
  if (*at != '"') return nullptr;
  out.Append<int64_t>(micros);
  return at + 1;
}

const char* PlainReader::Skip(const char* at, int depth) {
  if (*at == '"') return SkipString(at);
  if (*at != '{' && *at != '[') {
    if (IsNull(at)) return at + 4;
    const std::string_view text = BareToken(at);
    return text.empty() ? nullptr : at + text.size();
  }
  if (depth > kMaxSkippedDepth) return nullptr;
  const bool is_object = *at == '{';
  return ReadItems(at, is_object ? '}' : ']', [&](const char* item) -> const char* {
    if (is_object) {
      item = SkipString(item);
      if (item != nullptr) item = Pass(item, ':');
      if (item == nullptr) return nullptr;
    }
    return Skip(item, depth + 1);
  });
}

}  // namespace millrace::connectors::json
