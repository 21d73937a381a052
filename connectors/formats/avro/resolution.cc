#include "connectors/formats/avro/resolution.h"

#include <fmt/format.h>

#include <algorithm>

#include "connectors/support/fields.h"
#include "core/error.h"

namespace millrace::connectors::avro {
namespace {

using Action = Step::Action;

Error Mismatch(const Node& node, const Type& type, const std::string& path) {
  if (path.empty()) return Error(Fault::kData, fmt::format("the Avro schema is a {}, not a record", node.ToString()));
  return Error(Fault::kData, fmt::format("column {} of type {} is incompatible with {} in the Avro schema",
                                         QuoteIdentifier(path), type.ToString(), node.ToString()));
}

std::string PathTo(const std::string& parent, const std::string& name) {
  return parent.empty() ? name : parent + "." + name;
}

std::optional<Action> When(bool fits, Action action) { return fits ? std::optional(action) : std::nullopt; }

std::optional<Action> IntegerAction(const Node& node, const Type& type, bool reading) {
  if (type.IsTimestamp()) return When(node.kind == Kind::kLong && node.logical != Logical::kTime, Action::kTimestamp);
  if (type.kind() == TypeKind::kTime) {
    return When(node.logical == Logical::kTime || (node.kind == Kind::kInt && node.logical == Logical::kNone),
                Action::kTime);
  }
  if (type.IsFloating()) return When(reading, Action::kInteger);
  if (type.kind() == TypeKind::kDate) {
    return When(node.kind == Kind::kInt && node.logical != Logical::kTime, Action::kInteger);
  }
  const bool is_wide = type.layout() == Layout::kInt64;
  const bool narrows = reading ? node.kind == Kind::kLong && !is_wide : node.kind == Kind::kInt && is_wide;
  return When((type.IsInteger() || type.IsInterval()) && !narrows, Action::kInteger);
}

// Values may be widened as the specification allows, in the direction in which they travel.
std::optional<Action> ActionFor(const Node& node, const Type& type, bool reading) {
  const bool is_text = type.HasLength();
  if (reading && node.connect != nullptr) {
    if (node.kind == Kind::kString && type.IsTemporal()) return Action::kZoned;
    if (node.kind == Kind::kRecord && type.kind() == TypeKind::kDecimal) return Action::kVariableDecimal;
  }
  switch (node.kind) {
    case Kind::kNull:
      return When(reading || type.kind() == TypeKind::kNull, Action::kNull);
    case Kind::kBoolean:
      return When(type.kind() == TypeKind::kBoolean, Action::kBoolean);
    case Kind::kInt:
    case Kind::kLong:
      return IntegerAction(node, type, reading);
    case Kind::kFloat:
      return When(reading ? type.IsFloating() : type.kind() == TypeKind::kFloat, Action::kFloat);
    case Kind::kDouble:
      return When(reading ? type.kind() == TypeKind::kDouble : type.IsFloating(), Action::kDouble);
    case Kind::kString:
    case Kind::kBytes:
    case Kind::kFixed:
      if (type.kind() == TypeKind::kDecimal) return When(node.kind != Kind::kString, Action::kDecimal);
      if (!type.IsString()) return When(is_text, Action::kBytes);
      if (node.logical == Logical::kUuid) return Action::kUuid;
      return When(node.logical == Logical::kNone, Action::kString);
    case Kind::kEnum:
      return When(type.IsString(), Action::kEnum);
    case Kind::kRecord:
      return When(type.kind() == TypeKind::kRow, Action::kRecord);
    case Kind::kArray:
      return When(type.kind() == TypeKind::kArray, Action::kArray);
    case Kind::kMap:
      return When(type.kind() == TypeKind::kMap || type.kind() == TypeKind::kMultiset, Action::kMap);
    default:
      return Action::kUnion;
  }
}

Step Begin(const Node& node, const Type& type, const std::string& path, bool reading) {
  const std::optional<Action> action = ActionFor(node, type, reading);
  if (!action) throw Mismatch(node, type, path);
  return {.action = *action, .node = &node, .type = type, .path = path};
}

const Type& ItemType(const Type& collection) { return collection.child(collection.children().size() - 1); }

// A branch that does not fit is refused only when a record takes it, provided that another fits.
template <typename Resolve>
void ResolveBranches(Step& step, Resolve resolve) {
  std::optional<Error> first_error;
  bool any_fits = false;
  for (const Member& branch : step.node->members) {
    const bool is_null = branch.type->kind == Kind::kNull;
    try {
      step.steps.push_back(is_null ? Step{.type = step.type, .path = step.path} : resolve(*branch.type));
      any_fits |= !is_null;
    } catch (const Error& error) {
      if (!first_error) first_error = error;
      step.steps.push_back({.action = Action::kRefuse, .node = branch.type, .type = step.type, .path = step.path});
    }
  }
  if (first_error && !any_fits) throw *first_error;
}

Step Reading(const Node& writer, const Node* reader, const Type& type, const std::string& path);

const Member* FindMember(const Node* record, std::string_view name) {
  for (size_t i = 0; record != nullptr && i < record->members.size(); ++i) {
    if (record->members[i].name == name) return &record->members[i];
  }
  return nullptr;
}

Step ReadingAbsentField(const Member* declared, const Field& column, const std::string& path) {
  if (declared != nullptr && declared->fallback) {
    return {.action = Action::kDefault,
            .path = path,
            .steps = {Reading(*declared->type, nullptr, column.type, path)},
            .fallback = *declared->fallback};
  }
  if (column.type.nullable()) return {.type = column.type, .path = path};
  throw Error(Fault::kData, fmt::format("column {} is NOT NULL, and incompatible with the Avro schema, which lacks it",
                                        QuoteIdentifier(path)));
}

void ResolveFieldsForReading(Step& step, const Node* reader) {
  const std::vector<Member>& written = step.node->members;
  for (const Member& field : written) step.steps.push_back({.action = Action::kSkip, .node = field.type});
  for (int32_t index = 0; const Field& column : step.type.children()) {
    const Member* declared = FindMember(reader, column.name);
    const Member* field = FindMember(step.node, column.name);
    for (size_t i = 0; field == nullptr && declared != nullptr && i < written.size(); ++i) {
      const bool is_taken = FindMember(reader, written[i].name) != nullptr || step.steps[i].action != Action::kSkip;
      if (declared->IsCalled(written[i].name) && !is_taken) field = &written[i];
    }
    const std::string path = PathTo(step.path, column.name);
    Step& filled = field != nullptr ? step.steps[field - written.data()] : step.steps.emplace_back();
    filled = field != nullptr ? Reading(*field->type, declared != nullptr ? declared->type : nullptr, column.type, path)
                              : ReadingAbsentField(declared, column, path);
    filled.column = index++;
  }
}

Step Reading(const Node& writer, const Node* reader, const Type& type, const std::string& path) {
  Step step = Begin(writer, type, path, true);
  if (step.action == Action::kUnion) {
    ResolveBranches(step, [&](const Node& branch) { return Reading(branch, reader, type, path); });
    return step;
  }
  if (reader != nullptr) reader = reader->WithoutNull().kind == writer.kind ? &reader->WithoutNull() : nullptr;
  if (step.action == Action::kRecord) ResolveFieldsForReading(step, reader);
  if (step.action == Action::kArray || step.action == Action::kMap) {
    step.steps.push_back(Reading(writer.item(), reader != nullptr ? &reader->item() : nullptr, ItemType(type), path));
  }
  for (const std::string& symbol : writer.symbols) {
    const bool is_known = reader == nullptr || std::count(reader->symbols.begin(), reader->symbols.end(), symbol) > 0;
    step.symbols.push_back(is_known ? symbol : reader->fallback_symbol);
  }
  return step;
}

Step Writing(const Node& node, const Type& type, const std::string& path);

void ResolveFieldsForWriting(Step& step) {
  const std::span<const Field> columns = step.type.children();
  for (const Field& column : columns) {
    if (FindMember(step.node, column.name) != nullptr) continue;
    throw Error(Fault::kData, fmt::format("column {} is incompatible with the Avro schema, which lacks it",
                                          QuoteIdentifier(PathTo(step.path, column.name))));
  }
  for (const Member& field : step.node->members) {
    const std::string path = PathTo(step.path, field.name);
    if (const std::optional<uint32_t> column = FindField(columns, field.name)) {
      step.steps.push_back(Writing(*field.type, columns[*column].type, path));
      step.steps.back().column = static_cast<int32_t>(*column);
    } else if (field.fallback) {
      step.steps.push_back({.action = Action::kDefault, .fallback = *field.fallback});
    } else {
      throw Error(Fault::kData, fmt::format("the table is incompatible with the Avro schema, whose field {} has no "
                                            "column and no default",
                                            QuoteIdentifier(path)));
    }
  }
}

Step Writing(const Node& node, const Type& type, const std::string& path) {
  Step step = Begin(node, type, path, false);
  if (step.action == Action::kUnion) {
    ResolveBranches(step, [&](const Node& branch) { return Writing(branch, type, path); });
  }
  if (step.action == Action::kRecord) ResolveFieldsForWriting(step);
  if (step.action == Action::kArray || step.action == Action::kMap) {
    step.steps.push_back(Writing(node.item(), ItemType(type), path));
  }
  return step;
}

Type RowOf(std::span<const Field> columns) { return Type::Row({columns.begin(), columns.end()}).NotNull(); }

}  // namespace

Step ResolveForReading(const Schema& writer, const Schema* reader, std::span<const Field> columns) {
  const Node& root = writer.root();
  if (root.WithoutNull().kind != Kind::kRecord) {
    // A key is often a bare string or number.
    if (columns.size() > 1) throw Mismatch(root, RowOf(columns), "");
    Step value = columns.empty() ? Step{.action = Action::kSkip, .node = &root}
                                 : Reading(root, nullptr, columns[0].type, columns[0].name);
    if (!columns.empty()) value.column = 0;
    return {.action = Action::kRecord, .steps = {std::move(value)}};
  }
  return Reading(root, reader != nullptr ? &reader->root() : nullptr, RowOf(columns), "");
}

Step ResolveForWriting(const Schema& schema, std::span<const Field> columns) {
  if (schema.root().WithoutNull().kind == Kind::kRecord || columns.size() != 1) {
    return Writing(schema.root(), RowOf(columns), "");
  }
  Step value = Writing(schema.root(), columns[0].type, columns[0].name);
  value.column = 0;
  return {.action = Action::kRecord, .steps = {std::move(value)}};
}

}  // namespace millrace::connectors::avro
