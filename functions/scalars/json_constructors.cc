#include <fmt/format.h>

#include "core/error.h"
#include "core/text/number_text.h"
#include "core/text/utf8.h"
#include "functions/casts/to_text.h"
#include "functions/json/writer.h"
#include "functions/scalars/scalars.h"
#include "functions/surrogates.h"

namespace millrace::functions {
namespace {

using Texts = Variadic<std::optional<std::string_view>>;

void Serialize(Value value, Buffer& out) { AppendJson(value, out); }

ExprPtr BindSerialize(const Function& function, Args args) {
  function.RequireCount(args, 1, 1);
  return AsJsonText(args[0]);
}

bool Embed(std::string_view text, const Call& call, Buffer& out) {
  if (TrimBlanks(text).empty()) return false;
  const JsonNode* const root = call.State<JsonDocument>().Parse(text);
  if (root == nullptr) ThrowBadValue(fmt::format("JSON cannot read '{}'", Sample(text)));
  AppendJson(*root, out);
  return true;
}

// In both constructors, the first text is what to do ON NULL, and the values are JSON already.
void MakeArray(Texts texts, Buffer& out) {
  const bool keeps_null = texts[0] == "NULL";
  out.Append('[');
  const size_t start = out.size();
  for (size_t i = 1; i < texts.size(); ++i) {
    if (!texts[i] && !keeps_null) continue;
    if (out.size() > start) out.Append(',');
    out.Append(texts[i].value_or("null"));
  }
  out.Append(']');
}

void MakeObject(Texts texts, const Call& call, Buffer& out) {
  const bool keeps_null = texts[0] == "NULL";
  auto& members = call.State<JsonMembers>();
  members.Clear();
  for (size_t i = 1; i < texts.size(); i += 2) {
    if (!texts[i]) ThrowBadValue("a key of JSON_OBJECT is NULL");
    if (texts[i + 1] || keeps_null) members.Add(*texts[i], i + 1);
  }
  members.Write(out, [&](size_t i) { out.Append(texts[i].value_or("null")); });
}

template <size_t kArgumentsForEach>
ExprPtr BindConstructor(const Function& function, Args args) {
  if (args.empty() || (args.size() - 1) % kArgumentsForEach != 0) function.Reject(args);
  for (size_t i = kArgumentsForEach; i < args.size(); i += kArgumentsForEach) args[i] = AsJsonText(args[i]);
  return function.Resolve(std::move(args));
}

void AppendUnitEscape(char32_t unit, Buffer& out) {
  const char bytes[] = {static_cast<char>(unit >> 8), static_cast<char>(unit)};
  out.Append("\\u");
  AppendHex({bytes, 2}, HexCase::kLower, out);
}

// Unlike the other functions, it escapes a slash and all that is not ASCII.
void Quote(std::string_view text, Buffer& out) {
  out.Append('"');
  for (size_t position = 0; position < text.size();) {
    const char32_t c = utf8::Decode(text, position);
    if (const size_t named = std::u32string_view(U"\"\\/\b\f\n\r\t").find(c); named != std::string_view::npos) {
      out.Append('\\');
      out.Append("\"\\/bfnrt"[named]);
    } else if (c >= ' ' && c < 0x80) {
      out.Append(static_cast<char>(c));
    } else {
      AppendUnitEscape(c > 0xFFFF ? HighSurrogate(c) : c, out);
      if (c > 0xFFFF) AppendUnitEscape(LowSurrogate(c), out);
    }
  }
  out.Append('"');
}

void Unquote(std::string_view text, const Call& call, Buffer& out) {
  auto& document = call.State<JsonDocument>();
  const auto parse = [&](std::string_view json) {
    const JsonNode* const root = document.Parse(json);
    return root != nullptr && document.rest().empty() ? root : nullptr;
  };
  if (text.size() < 2 || !text.starts_with('"')) return out.Append(text);
  if (const JsonNode* const string = parse(text)) return out.Append(string->text);
  // Quotes around JSON whose own quotes are not escaped, as in "["tea"]".
  const std::string_view within = text.substr(1, text.size() - 2);
  out.Append(text.ends_with('"') && parse(within) != nullptr ? within : text);
}

}  // namespace

void RegisterJsonConstructors(Registry& r) {
  r.Add("JSON_STRING(value)", "The value as JSON text.").BindWith(BindSerialize).Scalar<&Serialize>();
  r.Add("JSON_OBJECT([[KEY] key VALUE value, ...] [NULL or ABSENT ON NULL])", "An object, with its keys in order.")
      .BindWith(BindConstructor<2>)
      .Scalar<&MakeObject>();
  r.Add("JSON_ARRAY([value, ...] [NULL or ABSENT ON NULL])", "An array. By default NULL is left out.")
      .BindWith(BindConstructor<1>)
      .Scalar<&MakeArray>();
  r.Add("JSON(text)", "Text that JSON_OBJECT and JSON_ARRAY take as JSON, and do not quote.").Scalar<&Embed>();
  r.Add("JSON_QUOTE(text)", "The text as a JSON string of ASCII characters.").Scalar<&Quote>();
  r.Add("JSON_UNQUOTE(text)",
        "What a JSON string holds, or JSON without the quotes around it. Any other text stays as it is.")
      .Scalar<&Unquote>();
}

}  // namespace millrace::functions
