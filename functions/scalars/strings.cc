#include <algorithm>
#include <cstring>

#include "core/text/utf8.h"
#include "functions/binding.h"
#include "functions/scalars/scalars.h"

// Positions and lengths count code points, from 1.
namespace millrace::functions {
namespace {

int32_t CharLength(std::string_view text) noexcept { return static_cast<int32_t>(utf8::CountCodePoints(text)); }

std::string_view Left(std::string_view text, int64_t count) { return utf8::Prefix(text, std::max<int64_t>(count, 0)); }
std::string_view Skip(std::string_view text, int64_t count) { return text.substr(Left(text, count).size()); }
std::string_view Right(std::string_view text, int64_t count) {
  return Skip(text, CharLength(text) - std::max<int64_t>(count, 0));
}

std::string_view SubstringFrom(std::string_view text, int32_t start) {
  if (start >= 0) return Skip(text, start - 1);
  const int32_t before = CharLength(text) + start;
  return before < 0 ? std::string_view() : Skip(text, before);
}

std::optional<std::string_view> Substring(std::string_view text, int32_t start, int32_t length) {
  if (length < 0) return std::nullopt;
  return Left(SubstringFrom(text, start), length);
}

void Concat(Variadic<std::string_view> parts, Buffer& out) {
  for (size_t i = 0; i < parts.size(); ++i) out.Append(parts[i]);
}

void ConcatBytes(Bytes left, Bytes right, Buffer& out) {
  out.Append(left.view);
  out.Append(right.view);
}

void ConcatWith(std::string_view separator, Variadic<std::optional<std::string_view>> parts, Buffer& out) {
  bool first = true;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (!parts[i]) continue;
    if (!std::exchange(first, false)) out.Append(separator);
    out.Append(*parts[i]);
  }
}

Type ConcatenatedType(const Args& args) {
  const Type& left = args[0]->type;
  const Type& right = args[1]->type;
  const int64_t length = std::min<int64_t>(int64_t{left.length()} + right.length(), Type::kMaxLength);
  return Type(std::max(left.kind(), right.kind()), static_cast<int32_t>(length));
}

Type VaryingType(const Args& args) { return Type::Varchar(args[0]->type.length()); }

int32_t LocateFrom(std::string_view part, std::string_view text, int32_t start) {
  if (part.empty()) return 1;
  const size_t found = text.find(part, Left(text, int64_t{start} - 1).size());
  return found == std::string_view::npos ? 0 : CharLength(text.substr(0, found)) + 1;
}
int32_t Locate(std::string_view part, std::string_view text) { return LocateFrom(part, text, 1); }
int32_t Instr(std::string_view text, std::string_view part) { return Locate(part, text); }

// A negative start searches backwards.
int32_t InstrNth(std::string_view text, std::string_view part, int32_t start, int32_t occurrence) {
  if (occurrence < 1) ThrowBadValue("INSTR needs an occurrence of at least 1");
  if (start == 0 || part.empty()) return start != 0;
  const std::string_view range = start > 0 ? text : Left(text, int64_t{CharLength(text)} + start + 1);
  size_t at = start > 0 ? range.find(part, Left(text, start - 1).size()) : range.rfind(part);
  while (--occurrence > 0 && at != std::string_view::npos) {
    at = start > 0 ? range.find(part, at + 1) : at == 0 ? std::string_view::npos : range.rfind(part, at - 1);
  }
  return at == std::string_view::npos ? 0 : CharLength(text.substr(0, at)) + 1;
}
int32_t InstrFrom(std::string_view text, std::string_view part, int32_t start) {
  return InstrNth(text, part, start, 1);
}

// Without a branch for each byte, which for a common letter is quicker than a search for each match.
void RemoveByte(std::string_view text, char unwanted, Buffer& out) {
  char* end = out.Extend(text.size());
  for (const char byte : text) {
    *end = byte;
    end += byte != unwanted;
  }
  out.Resize(end - out.data());
}

void Replace(std::string_view text, std::string_view from, std::string_view to, Buffer& out) {
  if (from.size() == 1 && to.empty()) return RemoveByte(text, from[0], out);
  if (from.empty()) {
    CheckResultSize((text.size() + 1) * to.size(), "REPLACE");
    for (out.Append(to); !text.empty(); text = Skip(text, 1), out.Append(to)) out.Append(Left(text, 1));
    return;
  }
  for (size_t at; (at = text.find(from)) != std::string_view::npos; text.remove_prefix(at + from.size())) {
    CheckResultSize(out.size() + to.size(), "REPLACE");
    out.Append(text.substr(0, at));
    out.Append(to);
  }
  out.Append(text);
}

void OverlayFor(std::string_view text, std::string_view part, int64_t start, int64_t length, Buffer& out) {
  if (start < 1 || start > CharLength(text)) return out.Append(text);
  out.Append(Left(text, start - 1));
  out.Append(part);
  if (length > 0) out.Append(Skip(Skip(text, start - 1), length));  // Flink drops the rest if nothing is replaced.
}
void Overlay(std::string_view text, std::string_view part, int64_t start, Buffer& out) {
  OverlayFor(text, part, start, CharLength(part), out);
}

void Repeat(std::string_view text, int32_t count, Buffer& out) {
  if (count <= 0 || text.empty()) return;
  CheckResultSize(out.size() + text.size() * count, "REPEAT");
  while (count-- > 0) out.Append(text);
}

template <bool kOnLeft>
bool Pad(std::string_view text, int32_t length, std::string_view padding, Buffer& out) {
  if (length < 0 || padding.empty()) return false;
  text = Left(text, length);
  const int32_t missing = length - CharLength(text);
  if (!kOnLeft) out.Append(text);
  Repeat(padding, missing / CharLength(padding), out);
  out.Append(Left(padding, missing % CharLength(padding)));
  if (kOnLeft) out.Append(text);
  return true;
}

std::string_view LastCharacter(std::string_view text) {
  size_t start = text.size() - 1;
  while (start > 0 && utf8::IsContinuation(text[start])) --start;
  return text.substr(start);
}

void Reverse(std::string_view text, Buffer& out) {
  for (; !text.empty(); text.remove_suffix(LastCharacter(text).size())) out.Append(LastCharacter(text));
}

template <bool kStart, bool kEnd>
std::string_view Trim(std::string_view text, std::string_view characters) {
  while (kStart && !text.empty() && characters.find(Left(text, 1)) != std::string_view::npos) text = Skip(text, 1);
  while (kEnd && !text.empty() && characters.find(LastCharacter(text)) != std::string_view::npos) {
    text.remove_suffix(LastCharacter(text).size());
  }
  return text;
}

ExprPtr BindSideTrim(const Function& function, Args args) {
  if (args.size() == 1) args.push_back(MakeString(" "));
  return function.Resolve(std::move(args));
}

ExprPtr BindTrim(const Function& function, Args args) {
  if (args.size() == 1) args = {MakeString("BOTH"), MakeString(" "), args[0]};
  if (args.size() != 3 || !args[1]->type.IsString() || !args[2]->type.IsString()) function.Reject(args);
  const std::optional<std::string> side = ConstantString(args[0]);
  const std::string_view name = side == "LEADING" ? "LTRIM" : side == "TRAILING" ? "RTRIM" : "BTRIM";
  return MakeTypedCall(name, VaryingType({args[2]}).WithNullable(AnyNullable(args)), {args[2], args[1]});
}

void Translate(std::string_view text, std::optional<std::string_view> from, std::optional<std::string_view> to,
               Buffer& out) {
  for (; !text.empty(); text = Skip(text, 1)) {
    const std::string_view character = Left(text, 1);
    const size_t found = from.value_or("").find(character);
    out.Append(found == std::string_view::npos ? character
                                               : Left(Skip(to.value_or(""), CharLength(from->substr(0, found))), 1));
  }
}

template <typename T>
std::string_view View(T text) {
  if constexpr (std::is_same_v<T, Bytes>) {
    return text.view;
  } else {
    return text;
  }
}
template <typename T>
bool StartsWith(T text, T prefix) noexcept {
  return View(text).starts_with(View(prefix));
}
template <typename T>
bool EndsWith(T text, T suffix) noexcept {
  return View(text).ends_with(View(suffix));
}

// Flink's splitter takes an empty separator for any white space, and an empty text for no parts at all.
std::optional<std::string_view> SplitIndex(std::string_view text, std::string_view separator, int32_t index) {
  if (index < 0 || text.empty()) return std::nullopt;
  const auto next = [&] {
    return separator.size() == 1 ? text.find(separator[0])
           : separator.empty()   ? text.find_first_of(" \t\n\v\f\r")
                                 : text.find(separator);
  };
  for (; index > 0; --index) {
    const size_t at = next();
    if (at == std::string_view::npos) return std::nullopt;
    text.remove_prefix(at + std::max<size_t>(separator.size(), 1));
  }
  return text.substr(0, next());
}

std::optional<std::string_view> SplitIndexAtCode(std::string_view text, int32_t code, int32_t index) {
  if (code < 1 || code > 255) return std::nullopt;
  const char bytes[] = {static_cast<char>(code < 0x80 ? code : 0xC0 | code >> 6),
                        static_cast<char>(0x80 | (code & 0x3F))};
  return SplitIndex(text, {bytes, code < 0x80 ? 1u : 2u}, index);
}

void Split(std::string_view text, std::string_view separator, Column& out) {
  Column& parts = out.mutable_child(0);
  if (separator.empty()) {
    for (; !text.empty(); text = Skip(text, 1)) parts.AppendBytes(Left(text, 1));
  } else if (!text.empty()) {
    for (size_t at; (at = text.find(separator)) != std::string_view::npos; text.remove_prefix(at + separator.size())) {
      parts.AppendBytes(text.substr(0, at));
    }
    parts.AppendBytes(text);
  }
  out.FinishList();
}

std::optional<Value> Elt(int64_t position, Variadic<std::optional<Value>> choices) {
  if (position < 1 || static_cast<size_t>(position) > choices.size()) return std::nullopt;
  return choices[position - 1];
}

ExprPtr BindElt(const Function& function, Args args) {
  function.RequireCount(args, 2);
  const std::optional<Type> type = Unify(std::span(args).subspan(1));
  if (!type || !type->HasLength()) function.Reject(args);
  return function.Resolve(std::move(args));
}

}  // namespace

void RegisterStrings(Registry& r) {
  using std::string_view;
  r.Section("Strings");
  r.Add("||", "a || b", "The two strings, or binaries, joined.")
      .BindWith([](const Function& function, Args args) {
        function.RequireCount(args, 2, 2);
        return function.Resolve(std::move(args));
      })
      .Scalar<&Concat>(ConcatenatedType)
      .Scalar<&ConcatBytes>(ConcatenatedType);
  r.Add("CONCAT(text, ...)", "The strings joined, or NULL if one is.").Scalar<&Concat>();
  r.Add("CONCAT_WS(separator, text, ...)", "The strings that are not NULL, joined.")
      .BindWith([](const Function& function, Args args) {
        if (args.size() == 1) args.push_back(MakeString(""));
        return function.Resolve(std::move(args));
      })
      .Scalar<&ConcatWith>()
      .NullableAsArguments();
  r.Add("CHAR_LENGTH(text)", "The number of characters.").Also("CHARACTER_LENGTH").Scalar<&CharLength>();
  r.Add("SUBSTRING(text FROM start [FOR length])", "A part of the text. A negative start counts from the end.")
      .Also("SUBSTR")
      .Scalar<&SubstringFrom>(VaryingType)
      .Scalar<&Substring>(VaryingType)
      .NullableAsArguments();
  r.Add("LEFT(text, count)", "The first characters.").Scalar<&Left>().AlwaysNullable();
  r.Add("RIGHT(text, count)", "The last characters.").Scalar<&Right>().AlwaysNullable();
  r.Add("POSITION(part IN text [FROM start])", "Where the part first stands, or 0.")
      .Scalar<&Locate>()
      .Scalar<&LocateFrom>();
  r.Add("LOCATE(part, text[, start])", "The same as POSITION.").Scalar<&Locate>().Scalar<&LocateFrom>();
  r.Add("INSTR(text, part[, start[, occurrence]])", "Where the part stands, or 0. A negative start searches backwards.")
      .Scalar<&Instr>()
      .Scalar<&InstrFrom>()
      .Scalar<&InstrNth>();
  r.Add("STARTSWITH(text, prefix)", "Whether it starts so.")
      .Scalar<&StartsWith<string_view>>()
      .Scalar<&StartsWith<Bytes>>();
  r.Add("ENDSWITH(text, suffix)", "Whether it ends so.").Scalar<&EndsWith<string_view>>().Scalar<&EndsWith<Bytes>>();
  r.Add("REPLACE(text, from, to)", "The text with every `from` replaced.").Scalar<&Replace>();
  r.Add("OVERLAY(text PLACING part FROM start [FOR length])", "The text with a stretch replaced by the part.")
      .Scalar<&Overlay>(ConcatenatedType)
      .Scalar<&OverlayFor>(ConcatenatedType);
  r.Add("TRANSLATE(text, from, to)", "The text with each character of `from` swapped for its partner in `to`.")
      .Also("TRANSLATE3")
      .Scalar<&Translate>()
      .AlwaysNullable();
  r.Add("TRIM([BOTH or LEADING or TRAILING] [characters FROM] text)", "The text without those at its ends.")
      .BindWith(BindTrim);
  r.Add("BTRIM(text[, characters])", "Trims both ends.").BindWith(BindSideTrim).Scalar<&Trim<true, true>>();
  r.Add("LTRIM(text[, characters])", "Trims the start.").BindWith(BindSideTrim).Scalar<&Trim<true, false>>(VaryingType);
  r.Add("RTRIM(text[, characters])", "Trims the end.").BindWith(BindSideTrim).Scalar<&Trim<false, true>>(VaryingType);
  r.Add("LPAD(text, length, padding)", "The text, cut or padded on the left to the length.").Scalar<&Pad<true>>();
  r.Add("RPAD(text, length, padding)", "The text, cut or padded on the right to the length.").Scalar<&Pad<false>>();
  r.Add("REPEAT(text, count)", "The text, that many times.").Scalar<&Repeat>().AlwaysNullable();
  r.Add("REVERSE(text)", "The characters from last to first.").Scalar<&Reverse>().AlwaysNullable();
  r.Add("SPLIT(text, separator)", "An array of the parts.").Scalar<&Split>([](const Args&) {
    return Type::Array(Type::String());
  });
  r.Add("SPLIT_INDEX(text, separator, index)", "One of the parts, counting from 0, or NULL.")
      .Scalar<&SplitIndex>()
      .Scalar<&SplitIndexAtCode>();
  r.Add("ELT(position, text, ...)", "One of the strings, counting from 1, or NULL.")
      .BindWith(BindElt)
      .Scalar<&Elt>([](const Args& args) { return args[1]->type; });
}

}  // namespace millrace::functions
