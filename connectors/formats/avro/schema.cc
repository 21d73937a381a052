#include "connectors/formats/avro/schema.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "connectors/formats/avro/json_encoding.h"
#include "connectors/formats/json/json_tree.h"
#include "core/error.h"
#include "core/text/number_text.h"

namespace millrace::connectors::avro {
namespace {

using json::Tree;

// In the order of Kind.
constexpr std::string_view kKindNames[] = {"null",   "boolean", "int",  "long",  "float", "double", "bytes",
                                           "string", "record",  "enum", "array", "map",   "fixed"};

struct LogicalName {
  std::string_view name;
  Kind kind;
  Logical logical;
  int64_t ticks_per_second = 1000;
};

constexpr LogicalName kLogicalNames[] = {
    {"decimal", Kind::kBytes, Logical::kDecimal},
    {"decimal", Kind::kFixed, Logical::kDecimal},
    {"uuid", Kind::kFixed, Logical::kUuid},
    {"date", Kind::kInt, Logical::kDate},
    {"time-millis", Kind::kInt, Logical::kTime},
    {"time-micros", Kind::kLong, Logical::kTime, 1'000'000},
    {"timestamp-millis", Kind::kLong, Logical::kTimestamp},
    {"timestamp-micros", Kind::kLong, Logical::kTimestamp, 1'000'000},
    {"timestamp-nanos", Kind::kLong, Logical::kTimestamp, 1'000'000'000},
};

[[noreturn]] void Invalid(std::string_view why) {
  throw Error(Fault::kData, fmt::format("the Avro schema is not valid: {}", why));
}

std::optional<Kind> FindKind(std::string_view name) {
  const auto* found = std::find(std::begin(kKindNames), std::end(kKindNames), name == "error" ? "record" : name);
  return found == std::end(kKindNames) ? std::nullopt : std::optional(static_cast<Kind>(found - kKindNames));
}

const Tree& Required(const Tree& object, std::string_view key, std::optional<Tree::Kind> kind = {}) {
  const Tree* found = object.Find(key);
  if (found == nullptr || found->kind != kind.value_or(found->kind)) {
    Invalid(fmt::format("'{}' is missing or of the wrong type in {}", key, Sample(object.ToString())));
  }
  return *found;
}

int32_t NumberIn(const Tree& object, std::string_view key, int32_t fallback) {
  const Tree* found = object.Find(key);
  return found == nullptr ? fallback : ParseInteger<int32_t>(found->text).value_or(-1);
}

std::vector<std::string> TextsOf(const Tree* array) {
  std::vector<std::string> texts;
  for (size_t i = 0; array != nullptr && i < array->items.size(); ++i) texts.push_back(array->items[i].text);
  return texts;
}

// The specification has readers pass over a logical type that they do not know, or that is not valid.
void ReadLogicalType(const Tree& object, Node& node) {
  std::string_view name = object.TextOf("logicalType");
  if (name.starts_with("local-")) name.remove_prefix(name.find('-') + 1);
  for (const LogicalName& known : kLogicalNames) {
    if (known.name != name || known.kind != node.kind) continue;
    node.precision = NumberIn(object, "precision", -1);
    node.scale = NumberIn(object, "scale", 0);
    if (known.logical == Logical::kDecimal && (node.scale < 0 || node.scale > node.precision)) return;
    if (known.logical == Logical::kUuid && node.size != 16) return;
    node.logical = known.logical;
    node.ticks_per_second = known.ticks_per_second;
  }
}

// Kafka Connect's converter gives Debezium's types no logicalType.
void ReadConnectType(const Tree& object, Node& node) {
  using enum cdc::ConnectType::Form;
  const cdc::ConnectType* type = cdc::ConnectType::Named(object.TextOf("connect.name"));
  if (type == nullptr) return;
  const bool is_integer = node.kind == Kind::kInt || node.kind == Kind::kLong;
  const Tree* parameters = object.Find("connect.parameters");
  switch (type->form) {
    case kDays:
    case kTimeOfDay:
    case kEpochTime:
      if (!is_integer) return;
      node.logical = type->form == kDays ? Logical::kDate : Logical::kTime;
      if (type->form == kEpochTime) node.logical = Logical::kTimestamp;
      node.ticks_per_second = type->ticks_per_second;
      break;
    case kZonedTime:
    case kZonedTimestamp:
      if (node.kind != Kind::kString) return;
      break;
    case kDecimal:
      if (node.kind != Kind::kBytes || parameters == nullptr) return;
      node.logical = Logical::kDecimal;
      node.precision = NumberIn(*parameters, "connect.decimal.precision", Type::kMaxDecimalPrecision);
      node.scale = NumberIn(*parameters, "scale", 0);
      break;
    case kVariableDecimal:
      if (node.kind != Kind::kRecord || node.members.size() != 2) return;
      if (node.members[0].type->kind != Kind::kInt || node.members[1].type->kind != Kind::kBytes) return;
      break;
  }
  node.connect = type;
}

}  // namespace

class Schema::Parser {
 public:
  explicit Parser(std::deque<Node>& nodes) : nodes_(nodes) {}

  const Node* Parse(const Tree& tree, const std::string& space) {
    if (tree.kind == Tree::Kind::kString) return Named(tree.text, space);
    if (tree.kind == Tree::Kind::kArray) return ParseUnion(tree, space);
    const Tree& type = Required(tree, "type");
    const std::optional<Kind> kind = type.kind == Tree::Kind::kString ? FindKind(type.text) : std::nullopt;
    if (!kind) return Parse(type, space);
    Node& node = Add(*kind);
    if (kind == Kind::kArray || kind == Kind::kMap) {
      node.members.push_back({.type = Parse(Required(tree, kind == Kind::kMap ? "values" : "items"), space)});
    } else if (kind > Kind::kString) {
      ParseNamed(tree, space, node);
    }
    ReadLogicalType(tree, node);
    if (node.logical == Logical::kNone) ReadConnectType(tree, node);
    return &node;
  }

  // A default may be of a type that was still being read when it was met. Writers rarely check their defaults, so
  // one that does not fit its type counts as none.
  void EncodeDefaults() {
    for (const auto& [record, index, value] : std::exchange(defaults_, {})) {
      Member& field = record->members[index];
      if (Buffer bytes; TryEncodeDefault(*value, *field.type, bytes)) field.fallback = bytes.view();
    }
  }

 private:
  struct Default {
    Node* record;
    size_t index;
    const Tree* value;
  };

  Node& Add(Kind kind) {
    const std::string_view name = kind == Kind::kUnion ? "union" : kKindNames[static_cast<size_t>(kind)];
    return nodes_.emplace_back(Node{.kind = kind, .name = std::string(name), .takes_no_bytes = kind == Kind::kNull});
  }

  const Node* Named(const std::string& name, const std::string& space) {
    if (const std::optional<Kind> kind = FindKind(name); kind && kind <= Kind::kString) return &Add(*kind);
    auto found = named_.find(space + "." + name);
    if (found == named_.end()) found = named_.find(name);
    if (found == named_.end()) Invalid(fmt::format("it does not define the type '{}'", Sample(name)));
    return found->second;
  }

  const Node* ParseUnion(const Tree& tree, const std::string& space) {
    Node& node = Add(Kind::kUnion);
    for (const Tree& branch : tree.items) {
      const Node* type = Parse(branch, space);
      if (type->kind == Kind::kUnion) Invalid("a union holds a union");
      node.members.push_back({.name = type->name, .type = type});
    }
    return &node;
  }

  void ParseNamed(const Tree& tree, const std::string& outer_space, Node& node) {
    node.name = Required(tree, "name", Tree::Kind::kString).text;
    const std::string space = tree.Find("namespace") != nullptr ? std::string(tree.TextOf("namespace")) : outer_space;
    if (node.name.find('.') == std::string::npos && !space.empty()) node.name = space + "." + node.name;
    if (!named_.emplace(node.name, &node).second) Invalid(fmt::format("it defines '{}' twice", Sample(node.name)));
    if (node.kind == Kind::kEnum) {
      node.symbols = TextsOf(&Required(tree, "symbols", Tree::Kind::kArray));
      if (const Tree* fallback = tree.Find("default")) node.fallback_symbol = fallback->text;
    } else if (node.kind == Kind::kFixed) {
      const int32_t size = NumberIn(tree, "size", -1);
      if (size < 0) Invalid(fmt::format("the fixed type '{}' has no size", Sample(node.name)));
      node.size = size;
      node.takes_no_bytes = size == 0;
    } else {
      const size_t dot = node.name.rfind('.');
      ParseFields(tree, dot == std::string::npos ? "" : node.name.substr(0, dot), node);
    }
  }

  void ParseFields(const Tree& tree, const std::string& space, Node& node) {
    for (const Tree& field : Required(tree, "fields", Tree::Kind::kArray).items) {
      if (const Tree* value = field.Find("default")) defaults_.push_back({&node, node.members.size(), value});
      node.members.push_back({.name = Required(field, "name", Tree::Kind::kString).text,
                              .type = Parse(Required(field, "type"), space),
                              .aliases = TextsOf(field.Find("aliases"))});
    }
    node.takes_no_bytes = std::all_of(node.members.begin(), node.members.end(),
                                      [](const Member& field) { return field.type->takes_no_bytes; });
  }

  std::deque<Node>& nodes_;
  std::map<std::string, const Node*> named_;
  std::vector<Default> defaults_;
};

Schema Schema::Parse(std::string_view text, std::span<const std::string> earlier) {
  Schema schema;
  Parser parser(schema.nodes_);
  const auto add = [&](std::string_view one) {
    const std::optional<Tree> tree = Tree::Parse(one);
    if (!tree) Invalid(fmt::format("it is not JSON, or nests more than {} deep: {}", Tree::kMaxDepth, Sample(one)));
    schema.root_ = parser.Parse(*tree, "");
    parser.EncodeDefaults();
    schema.text_ = tree->ToString();
  };
  for (const std::string& one : earlier) add(one);
  add(text);
  return schema;
}

bool Member::IsCalled(std::string_view other) const {
  return name == other || std::find(aliases.begin(), aliases.end(), other) != aliases.end();
}

const Node& Node::WithoutNull() const {
  for (size_t i = 0; kind == Kind::kUnion && i < members.size(); ++i) {
    if (members[i].type->kind != Kind::kNull) return *members[i].type;
  }
  return *this;
}

std::string Node::ToString() const {
  if (kind == Kind::kArray || kind == Kind::kMap) return fmt::format("{} of {}", name, item().ToString());
  if (kind == Kind::kUnion) {
    std::string text;
    for (const Member& branch : members) text += (text.empty() ? "" : " or ") + branch.type->ToString();
    return text;
  }
  if (connect != nullptr) return std::string(connect->name);
  if (logical == Logical::kDecimal) return fmt::format("decimal({}, {})", precision, scale);
  for (const LogicalName& known : kLogicalNames) {
    if (known.logical == logical && known.ticks_per_second == ticks_per_second) return std::string(known.name);
  }
  return kind <= Kind::kString ? name : fmt::format("{} {}", kKindNames[static_cast<size_t>(kind)], Sample(name));
}

}  // namespace millrace::connectors::avro
