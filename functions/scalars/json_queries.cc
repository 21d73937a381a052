#include <fmt/format.h>

#include "core/error.h"
#include "core/text/number_text.h"
#include "functions/json/parsed_texts.h"
#include "functions/json/path.h"
#include "functions/json/writer.h"
#include "functions/scalars/scalars.h"

// The parser turns the clauses of these functions into arguments: keywords into strings, and a type into a NULL.
namespace millrace::functions {
namespace {

using Kind = JsonNode::Kind;
using Keyword = std::string_view;

// Which of ON EMPTY and ON ERROR applies, if either does.
enum class Outcome : uint8_t { kFound, kEmpty, kError };

// What lax mode calls empty, strict mode calls an error.
Outcome Missing(const JsonPath& path) { return path.lax ? Outcome::kEmpty : Outcome::kError; }

class Lookup {
 public:
  Outcome Run(std::string_view text, const JsonPath& path, const Call& call) {
    if (!texts_) JoinReaders(*call.shared_state);
    const JsonNode* const root = texts_->Parse(call.args[0].column, text);
    if (!path.valid || (root != nullptr && root->kind == Kind::kNull)) return Outcome::kError;
    if (root == nullptr) return Missing(path);
    const bool fits = matches_.Search(path.steps, *root, *root);
    if (matches_.is_list()) return fits || path.lax ? Outcome::kFound : Outcome::kError;
    return fits && one()->kind != Kind::kNull ? Outcome::kFound : Missing(path);
  }

  // Null if the path finds a list.
  const JsonNode* one() const { return matches_.is_list() ? nullptr : matches_.nodes()[0]; }
  const std::vector<const JsonNode*>& list() const { return matches_.nodes(); }

 private:
  void JoinReaders(std::any& shared) {
    if (!shared.has_value()) shared = std::make_shared<ParsedTexts>();
    texts_ = std::any_cast<std::shared_ptr<ParsedTexts>>(shared);
    texts_->AddReader();
  }

  std::shared_ptr<ParsedTexts> texts_;
  JsonMatches matches_;
};

[[noreturn]] void ThrowNotFound(std::string_view function, std::string_view text, const JsonPath& path) {
  if (!path.valid) ThrowBadValue(fmt::format("the JSON path '{}' is malformed", Sample(path.text)));
  const bool well_formed = JsonDocument().Parse(text) != nullptr;
  ThrowBadValue(
      well_formed ? fmt::format("{} finds no fitting value at '{}' in '{}'", function, Sample(path.text), Sample(text))
                  : fmt::format("{} cannot read '{}' as JSON", function, Sample(text)));
}

bool IsJson(std::optional<std::string_view> text, Keyword shape, const Call& call) {
  const JsonNode* const root = text ? call.State<JsonDocument>().Parse(*text) : nullptr;
  if (root == nullptr || shape == "VALUE") return root != nullptr;
  return shape == "SCALAR" ? root->IsScalar() : root->kind == (shape == "ARRAY" ? Kind::kArray : Kind::kObject);
}

std::optional<bool> Exists(std::string_view text, const JsonPath& path, Keyword on_error, const Call& call) {
  const Outcome outcome = call.State<Lookup>().Run(text, path, call);
  if (outcome != Outcome::kError) return outcome == Outcome::kFound;
  if (on_error == "ERROR") ThrowNotFound("JSON_EXISTS", text, path);
  return on_error == "UNKNOWN" ? std::nullopt : std::optional(on_error == "TRUE");
}

template <typename T>
bool AppendIfPresent(const std::optional<T>& value, Column& out) {
  if (value) out.Append<T>(*value);
  return value.has_value();
}

// False if the scalar is not of the column's type.
bool AppendScalar(const JsonNode& node, Column& out) {
  if (out.type().IsString()) {
    AppendJsonContent(node, out.mutable_data());
    out.FinishBytes();
    return true;
  }
  if (out.type().kind() == TypeKind::kBoolean) {
    return node.kind == Kind::kBoolean && AppendIfPresent<uint8_t>(node.text == "true", out);
  }
  if (node.kind != Kind::kNumber) return false;
  if (out.type().kind() == TypeKind::kInt) return AppendIfPresent(ParseInteger<int32_t>(node.text), out);
  if (out.type().kind() == TypeKind::kBigInt) return AppendIfPresent(ParseInteger<int64_t>(node.text), out);
  return AppendIfPresent(ParseDouble(node.text), out);
}

void JsonValueAt(std::string_view text, const JsonPath& path, std::optional<Value> /*type*/, Keyword on_empty,
                 std::optional<Value> if_empty, Keyword on_error, std::optional<Value> if_error, const Call& call,
                 Column& out) {
  auto& lookup = call.State<Lookup>();
  Outcome outcome = lookup.Run(text, path, call);
  if (outcome == Outcome::kFound) {
    const bool scalar = lookup.one() != nullptr && lookup.one()->IsScalar();
    if (scalar && AppendScalar(*lookup.one(), out)) return;
    outcome = scalar ? Outcome::kError : Missing(path);
  }
  if ((outcome == Outcome::kEmpty ? on_empty : on_error) == "ERROR") ThrowNotFound("JSON_VALUE", text, path);
  AppendResult(outcome == Outcome::kEmpty ? if_empty : if_error, out);
}

ExprPtr BindValueAt(const Function& function, Args args) {
  function.RequireCount(args, 7, 7);
  const Type type = args[2]->type;
  using enum TypeKind;
  if (!type.IsString() && type.kind() != kBoolean && type.kind() != kInt && type.kind() != kBigInt &&
      type.kind() != kDouble) {
    ThrowInvalid(fmt::format("JSON_VALUE cannot return {}", type.Nullable().ToString()),
                 "return STRING, BOOLEAN, INTEGER, BIGINT or DOUBLE, and cast that");
  }
  for (const size_t fallback : {4, 6}) args[fallback] = MakeCast(args[fallback], type);
  return BindWithPattern<JsonPath, 1>(function, std::move(args));
}

// Writes an array as JSON text, or as an ARRAY<STRING> of its elements.
class ArrayWriter {
 public:
  explicit ArrayWriter(Column& out) : out_(out), as_text_(out.layout() == Layout::kBytes) {
    if (as_text_) out_.mutable_data().Append('[');
  }

  void Add(const JsonNode& element) {
    if (as_text_) {
      if (!std::exchange(first_, false)) out_.mutable_data().Append(',');
      AppendJson(element, out_.mutable_data());
    } else if (element.kind == Kind::kNull) {
      out_.mutable_child(0).AppendNull();
    } else {
      AppendScalar(element, out_.mutable_child(0));
    }
  }

  void Finish() {
    if (as_text_) out_.mutable_data().Append(']');
    if (as_text_) {
      out_.FinishBytes();
    } else {
      out_.FinishList();
    }
  }

 private:
  Column& out_;
  bool as_text_;
  bool first_ = true;
};

void AppendList(const std::vector<const JsonNode*>& nodes, bool wrapped, Column& out) {
  const bool as_text = out.layout() == Layout::kBytes;
  Column& texts = as_text ? out : out.mutable_child(0);
  if (wrapped && as_text) out.mutable_data().Append('[');
  ArrayWriter writer(wrapped ? texts : out);
  for (const JsonNode* node : nodes) writer.Add(*node);
  if (wrapped && as_text) out.mutable_data().Append(']');
  writer.Finish();
  if (wrapped && !as_text) out.FinishList();
}

// False if what was found cannot be the result.
bool AppendFound(const Lookup& lookup, Keyword wrapper, Column& out) {
  const JsonNode* const node = lookup.one();
  if (node == nullptr) {
    AppendList(lookup.list(), wrapper == "UNCONDITIONAL", out);
  } else if (wrapper == "UNCONDITIONAL" || (wrapper == "CONDITIONAL" && node->kind != Kind::kArray)) {
    AppendList(lookup.list(), false, out);
  } else if (node->kind == Kind::kArray) {
    ArrayWriter writer(out);
    for (const JsonNode& element : *node) writer.Add(element);
    writer.Finish();
  } else {
    return node->kind == Kind::kObject && out.layout() == Layout::kBytes && AppendScalar(*node, out);
  }
  return true;
}

void Query(std::string_view text, const JsonPath& path, std::optional<Value> /*type*/, Keyword wrapper,
           Keyword on_empty, Keyword on_error, const Call& call, Column& out) {
  auto& lookup = call.State<Lookup>();
  Outcome outcome = lookup.Run(text, path, call);
  if (outcome == Outcome::kFound) {
    if (AppendFound(lookup, wrapper, out)) return;
    outcome = Missing(path);
  }
  const Keyword behaviour = outcome == Outcome::kEmpty ? on_empty : on_error;
  if (behaviour == "ERROR") ThrowNotFound("JSON_QUERY", text, path);
  if (behaviour == "NULL") return out.AppendNull();
  if (behaviour == "EMPTY OBJECT") {
    out.AppendBytes("{}");
  } else {
    ArrayWriter(out).Finish();
  }
}

ExprPtr BindQuery(const Function& function, Args args) {
  function.RequireCount(args, 6, 6);
  const Type& type = args[2]->type;
  if (!type.IsString()) {
    if (type.kind() != TypeKind::kArray || !type.child(0).IsString()) {
      ThrowInvalid(fmt::format("JSON_QUERY cannot return {}", type.Nullable().ToString()),
                   "return STRING or ARRAY<STRING>");
    }
    if (ConstantString(args[4]) == "EMPTY OBJECT" || ConstantString(args[5]) == "EMPTY OBJECT") {
      ThrowInvalid("JSON_QUERY cannot return EMPTY OBJECT as an ARRAY");
    }
  }
  return BindWithPattern<JsonPath, 1>(function, std::move(args));
}

Type ReturningType(const Args& args) { return args[2]->type; }

}  // namespace

void RegisterJsonQueries(Registry& r) {
  r.Section("JSON");
  r.Add("IS JSON", "text IS JSON [VALUE or SCALAR or ARRAY or OBJECT]", "Whether the text is JSON of that kind.")
      .Scalar<&IsJson>();
  r.Add("JSON_EXISTS(json, path [behaviour ON ERROR])", "Whether the path finds a value that is not null.")
      .BindWith(BindWithPattern<JsonPath, 1>)
      .Scalar<&Exists>();
  r.Add("JSON_VALUE(json, path [RETURNING type] [behaviour ON EMPTY] [behaviour ON ERROR])", "The scalar at the path.")
      .BindWith(BindValueAt)
      .Scalar<&JsonValueAt>(ReturningType)
      .AlwaysNullable();
  r.Add("JSON_QUERY(json, path [RETURNING type] [wrapper] [behaviour ON EMPTY] [behaviour ON ERROR])",
        "The object or array at the path, as text or as an ARRAY<STRING>.")
      .BindWith(BindQuery)
      .Scalar<&Query>(ReturningType)
      .AlwaysNullable();
}

}  // namespace millrace::functions
