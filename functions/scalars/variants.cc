#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "core/text/number_text.h"
#include "functions/json/writer.h"
#include "functions/scalars/scalars.h"

namespace millrace::functions {
namespace {

bool FitsDecimal(std::string_view number) {
  if (number.find_first_of("eE") != std::string_view::npos) return false;
  if (number.starts_with('-')) number.remove_prefix(1);
  if (number.starts_with('0')) number.remove_prefix(1);
  return std::ranges::count_if(number, IsDigit) <= Type::kMaxDecimalPrecision;
}

// A number is exact if a DECIMAL holds it as it is written, and is otherwise a DOUBLE.
void AppendVariantNumber(std::string_view number, Buffer& out) {
  if (!FitsDecimal(number)) return AppendDouble(*ParseDouble(number), out);
  if (number.find('.') != std::string_view::npos) {
    number = number.substr(0, number.find_last_not_of('0') + 1);
    if (number.ends_with('.')) number.remove_suffix(1);
  }
  out.Append(number == "-0" ? "0" : number);
}

// In any object at or below the root.
std::optional<std::string_view> FindRepeatedKey(const JsonNode& root, std::vector<std::string_view>& keys) {
  for (const JsonNode& node : std::span(&root, root.extent)) {
    if (node.kind != JsonNode::Kind::kObject) continue;
    keys.clear();
    for (const JsonNode& member : node) keys.push_back(member.key);
    std::ranges::sort(keys);
    if (const auto repeated = std::ranges::adjacent_find(keys); repeated != keys.end()) return *repeated;
  }
  return std::nullopt;
}

struct Scratch {
  JsonDocument document;
  std::vector<std::string_view> keys;
};

template <bool kFails>
bool Parse(std::string_view text, bool allows_repeated_keys, const Call& call, Buffer& out) {
  auto& scratch = call.State<Scratch>();
  const JsonNode* const root = scratch.document.Parse(text);
  if (root == nullptr) {
    if (!kFails) return false;
    ThrowBadValue(fmt::format("PARSE_JSON cannot read '{}'", Sample(text)),
                  "TRY_PARSE_JSON gives NULL for such a text");
  }
  if (const auto key = allows_repeated_keys ? std::nullopt : FindRepeatedKey(*root, scratch.keys)) {
    if (!kFails) return false;
    ThrowBadValue(fmt::format("PARSE_JSON found the key '{}' twice in '{}'", Sample(*key), Sample(text)),
                  "with TRUE as the second argument, the last value is kept");
  }
  AppendJson(*root, AppendVariantNumber, out);
  return true;
}

Type VariantType(const Args&) { return Type::Variant(); }

ExprPtr BindParse(const Function& function, Args args) {
  function.RequireCount(args, 1, 2);
  if (args.size() == 1) args.push_back(MakeBoolean(false));
  return function.Resolve(std::move(args));
}

}  // namespace

void RegisterVariants(Registry& r) {
  r.Add("PARSE_JSON(text[, allow_repeated_keys])",
        "The JSON as a VARIANT. Of repeated keys, if allowed, the last wins.")
      .BindWith(BindParse)
      .Scalar<(&Parse<true>)>(VariantType)
      .NullableAsArguments();
  r.Add("TRY_PARSE_JSON(text[, allow_repeated_keys])", "Like PARSE_JSON, but NULL where that fails.")
      .BindWith(BindParse)
      .Scalar<(&Parse<false>)>(VariantType);
}

}  // namespace millrace::functions
