#include <fmt/format.h>
#include <utf8proc.h>

#include <algorithm>

#include "core/error.h"
#include "core/text/number_text.h"
#include "core/text/utf8.h"
#include "functions/scalars/scalars.h"

namespace millrace::functions {
namespace {

bool IsAsciiLetter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }
char AsciiUpper(char c) { return static_cast<char>(c - (static_cast<uint8_t>(c - 'a') < 26) * 0x20); }
char AsciiLower(char c) { return static_cast<char>(c + (static_cast<uint8_t>(c - 'A') < 26) * 0x20); }

utf8proc_category_t Category(char32_t c) { return utf8proc_category(static_cast<int32_t>(c)); }
bool IsLetter(char32_t c) { return Category(c) >= UTF8PROC_CATEGORY_LU && Category(c) <= UTF8PROC_CATEGORY_LO; }
bool IsCased(char32_t c) { return Category(c) >= UTF8PROC_CATEGORY_LU && Category(c) <= UTF8PROC_CATEGORY_LT; }

// A letter such as ß, which has no capital of its own, folds to the letters whose capitals stand for it.
void AppendUpper(char32_t c, Buffer& out) {
  int32_t folded[4] = {static_cast<int32_t>(c)};
  int boundary_class = 0;
  const bool may_expand = Category(c) == UTF8PROC_CATEGORY_LL || Category(c) == UTF8PROC_CATEGORY_LT;
  const auto count = may_expand ? utf8proc_decompose_char(folded[0], folded, 4, UTF8PROC_CASEFOLD, &boundary_class) : 1;
  if (count <= 1) return utf8::Append(utf8proc_toupper(static_cast<int32_t>(c)), out);
  for (int i = 0; i < count; ++i) utf8::Append(utf8proc_toupper(folded[i]), out);
}

void Lower(std::string_view text, Buffer& out) {
  if (utf8::IsAscii(text)) return void(std::transform(text.begin(), text.end(), out.Extend(text.size()), AsciiLower));
  char32_t previous = ' ';
  for (size_t position = 0; position < text.size();) {
    const char32_t c = utf8::Decode(text, position);
    size_t next = position;
    if (c == U'Σ' && IsCased(previous) && (next == text.size() || !IsCased(utf8::Decode(text, next)))) {
      out.Append("ς");
    } else if (c == U'İ') {
      out.Append("i\u0307");
    } else {
      utf8::Append(utf8proc_tolower(static_cast<int32_t>(c)), out);
    }
    previous = c;
  }
}

void InitCap(std::string_view text, Buffer& out) {
  bool in_word = false;
  for (const char c : text) {
    out.Append(in_word ? AsciiLower(c) : AsciiUpper(c));
    in_word = IsAsciiLetter(c) || IsDigit(c);
  }
}

int32_t FirstCodePoint(std::string_view text) {
  size_t position = 0;
  return text.empty() ? 0 : static_cast<int32_t>(utf8::Decode(text, position));
}

void Character(int64_t code, Buffer& out) {
  if (code >= 0) utf8::Append(static_cast<char32_t>(code & 0xFF), out);
}

template <typename Test>
bool ConsistsOf(Value value, Test test) {
  const std::string_view text = value.As<std::string_view>();
  for (size_t position = 0; position < text.size();) {
    if (!test(utf8::Decode(text, position))) return false;
  }
  return !text.empty();
}

bool IsAlpha(std::optional<Value> value) { return value && value->type->IsString() && ConsistsOf(*value, IsLetter); }

bool IsDigits(std::optional<Value> value) {
  if (!value || !value->type->IsString()) return value && value->type->IsInteger();
  return ConsistsOf(*value, [](char32_t c) { return Category(c) == UTF8PROC_CATEGORY_ND; });
}

bool IsNumber(std::optional<Value> value) {
  if (!value || !value->type->IsString()) return value && value->type->IsNumeric();
  return ParseDouble(TrimBlanks(value->As<std::string_view>())).has_value();
}

void EnforceLength(Value value, std::string_view column, Buffer& out) {
  const Type& type = *value.type;
  const auto bytes = value.As<std::string_view>();
  const auto length = static_cast<int64_t>(type.IsString() ? utf8::CountCodePoints(bytes) : bytes.size());
  const bool is_exact = type.kind() == TypeKind::kChar || type.kind() == TypeKind::kBinary;
  if (is_exact ? length != type.length() : length > type.length()) {
    throw Error(Fault::kData,
                fmt::format("the column '{}' is {}, but is given a value of length {}", column,
                            type.Nullable().ToString(), length),
                "to cut or pad such values, SET 'table.exec.sink.type-length-enforcer' = 'TRIM_PAD'");
  }
  out.Append(bytes);
}

ExprPtr BindEnforceLength(const Function& function, Args args) {
  if (args.empty() || !args[0]->type.HasLength()) function.Reject(args);
  return function.Resolve(std::move(args));
}

}  // namespace

void AppendUpperCase(std::string_view text, Buffer& out) {
  if (utf8::IsAscii(text)) return void(std::transform(text.begin(), text.end(), out.Extend(text.size()), AsciiUpper));
  for (size_t position = 0; position < text.size();) AppendUpper(utf8::Decode(text, position), out);
}

void RegisterCharacters(Registry& r) {
  r.Add("UPPER(text)", "The text in capitals.").Scalar<&AppendUpperCase>(FirstArgumentType);
  r.Add("LOWER(text)", "The text in small letters.").Scalar<&Lower>(FirstArgumentType);
  r.Add("INITCAP(text)", "Each run of ASCII letters and digits with one capital.").Scalar<&InitCap>(FirstArgumentType);
  r.Add("ASCII(text)", "The code point of the first character, or 0.").Scalar<&FirstCodePoint>();
  r.Add("CHR(code)", "The character of the code modulo 256.").Scalar<&Character>().AlwaysNullable();
  r.Add("IS_ALPHA(text)", "Whether it is all letters.").Scalar<&IsAlpha>().NullableAsArguments();
  r.Add("IS_DIGIT(text)", "Whether it is all digits.").Scalar<&IsDigits>().NullableAsArguments();
  r.Add("IS_DECIMAL(text)", "Whether it reads as a number.").Scalar<&IsNumber>().NullableAsArguments();
  r.Add("ENFORCE LENGTH", "ENFORCE LENGTH",
        "Appears in plans, where a sink refuses a value that does not fit its column.")
      .Scalar<&EnforceLength>(FirstArgumentType)
      .BindWith(BindEnforceLength);
}

}  // namespace millrace::functions
