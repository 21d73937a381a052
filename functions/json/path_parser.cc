#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include "core/error.h"
#include "core/text/number_text.h"
#include "functions/json/path.h"

namespace millrace::functions {
namespace {

struct Malformed {};

class PathParser {
 public:
  explicit PathParser(std::string_view text) : whole_(text), rest_(text) {}

  std::vector<JsonStep> Parse() {
    std::vector<JsonStep> steps;
    if (!Accept("$") && !Accept("@") && !rest_.starts_with('[')) steps.push_back(NamedStep(false));
    AddSteps(steps, false);
    if (!rest_.empty()) throw Malformed();
    return steps;
  }

 private:
  bool Accept(std::string_view token) {
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }
  bool AcceptAfterSpace(std::string_view token) {
    TakeWhile(" ");
    return Accept(token);
  }
  void Expect(std::string_view token) {
    if (!AcceptAfterSpace(token)) throw Malformed();
  }
  std::string_view TakeUpTo(size_t end) {
    const std::string_view taken = rest_.substr(0, end);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  std::string_view TakeWhile(std::string_view characters) { return TakeUpTo(rest_.find_first_not_of(characters)); }
  [[noreturn]] void Refuse(std::string_view what) const {
    throw Error(Fault::kUnsupported, fmt::format("{} in the JSON path '{}' is not supported", what, Sample(whole_)));
  }

  void AddSteps(std::vector<JsonStep>& steps, bool in_filter) {
    while (rest_.starts_with('.') || rest_.starts_with('[')) {
      const bool descends = Accept("..");
      if (!descends) Accept(".");
      steps.push_back(Accept("[") ? BracketStep() : NamedStep(in_filter));
      steps.back().descends = descends;
    }
  }

  JsonStep NamedStep(bool in_filter) {
    if (Accept("*")) return {};
    const std::string_view name = TakeUpTo(rest_.find_first_of(in_filter ? ".[( )=!<>&|" : ".[( "));
    if (name.empty()) throw Malformed();
    if (!Accept("(")) return {.kind = JsonStep::Kind::kMember, .name = std::string(name)};
    if ((name != "length" && name != "size") || !Accept(")")) Refuse(fmt::format("the function {}()", Sample(name)));
    return {.kind = JsonStep::Kind::kLength};
  }

  JsonStep BracketStep() {
    JsonStep step;
    if (std::optional<std::string> name = Quoted()) {
      step = {.kind = JsonStep::Kind::kMember, .name = std::move(*name)};
      if (AcceptAfterSpace(",")) Refuse("a list of member names");
    } else if (Accept("?")) {
      Expect("(");
      step = {.kind = JsonStep::Kind::kFilter, .filter = {Connective(JsonFilter::Kind::kOr)}};
      Expect(")");
    } else if (!Accept("*")) {
      step = PositionStep();
    }
    Expect("]");
    return step;
  }

  std::optional<int32_t> Position() { return ParseInteger<int32_t>(TrimBlanks(TakeWhile(" -0123456789"))); }

  JsonStep PositionStep() {
    std::optional<int32_t> position = Position();
    if (Accept(":")) {
      return {.kind = JsonStep::Kind::kSlice, .positions = {position.value_or(0), Position().value_or(INT32_MAX)}};
    }
    JsonStep step{.kind = JsonStep::Kind::kPositions};
    for (; position; position = Position()) {
      step.positions.push_back(*position);
      if (!Accept(",")) return step;
    }
    throw Malformed();
  }

  std::optional<std::string> Quoted() {
    const std::string_view quote = AcceptAfterSpace("'") ? "'" : Accept("\"") ? "\"" : "";
    if (quote.empty()) return std::nullopt;
    std::string text;
    while (!Accept(quote)) {
      Accept("\\");
      if (rest_.empty()) throw Malformed();
      text += TakeUpTo(1);
    }
    return text;
  }

  JsonFilter Connective(JsonFilter::Kind kind) {
    const bool is_or = kind == JsonFilter::Kind::kOr;
    JsonFilter filter{.kind = kind};
    do {
      filter.parts.push_back(is_or ? Connective(JsonFilter::Kind::kAnd) : Condition());
    } while (AcceptAfterSpace(is_or ? "||" : "&&"));
    return filter;
  }

  JsonFilter Condition() {
    constexpr int kMostConditions = 100;
    if (++conditions_ > kMostConditions) Refuse(fmt::format("more than {} conditions", kMostConditions));
    if (AcceptAfterSpace("!")) return {.kind = JsonFilter::Kind::kNot, .parts = {Condition()}};
    if (Accept("(")) {
      JsonFilter inner = Connective(JsonFilter::Kind::kOr);
      Expect(")");
      return inner;
    }
    JsonFilter filter{.operands = {Operand()}};
    using enum JsonFilter::Kind;
    constexpr std::pair<std::string_view, JsonFilter::Kind> kRelations[] = {
        {"==", kEqual}, {"!=", kUnequal}, {"<=", kLessOrEqual}, {">=", kGreaterOrEqual}, {"<", kLess}, {">", kGreater}};
    for (const auto& [token, kind] : kRelations) {
      if (!AcceptAfterSpace(token)) continue;
      filter.kind = kind;
      filter.operands.push_back(Operand());
      return filter;
    }
    if (!rest_.empty() && (absl::ascii_isalpha(rest_[0]) || rest_.starts_with("=~"))) {
      Refuse(fmt::format("the operator {}", Sample(rest_.substr(0, rest_.find(' ')))));
    }
    return filter;
  }

  JsonOperand Operand() {
    using Kind = JsonNode::Kind;
    if (std::optional<std::string> text = Quoted()) return {.literal_kind = Kind::kString, .literal = std::move(*text)};
    if (Accept("null")) return {};
    for (const char* word : {"true", "false"}) {
      if (Accept(word)) return {.literal_kind = Kind::kBoolean, .literal = word};
    }
    if (rest_.starts_with('@') || rest_.starts_with('$')) {
      JsonOperand operand{.kind = TakeUpTo(1) == "@" ? JsonOperand::Kind::kCurrent : JsonOperand::Kind::kRoot};
      AddSteps(operand.steps, true);
      return operand;
    }
    if (rest_.find_first_of("[{=") == 0) Refuse("this kind of comparison");
    const std::string_view number = TakeWhile("+-.0123456789eE");
    if (!ParseDouble(number)) throw Malformed();
    return {.literal_kind = Kind::kNumber, .literal = std::string(number)};
  }

  std::string_view whole_;
  std::string_view rest_;
  int conditions_ = 0;
};

}  // namespace

JsonPath::JsonPath(std::string_view source) : text(source) {
  source = TrimBlanks(source);
  const std::string mode = absl::AsciiStrToLower(std::string(source.substr(0, source.find_first_of(" \t\n\r"))));
  if (mode.size() < source.size() && (mode == "lax" || mode == "strict")) {
    lax = mode == "lax";
    source = TrimBlanks(source.substr(mode.size()));
  }
  try {
    steps = PathParser(source).Parse();
    valid = true;
  } catch (const Malformed&) {
    valid = false;
  }
}

}  // namespace millrace::functions
