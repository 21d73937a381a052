#include "connectors/iceberg/spec/schema.h"

#include <absl/strings/match.h>
#include <re2/re2.h>

#include <map>

namespace millrace::connectors::iceberg {
namespace {

// A time has microseconds, of which SQL keeps the milliseconds. A UUID is its bytes, as in Flink.
const std::map<std::string_view, Type>& PlainTypes() {
  static const std::map<std::string_view, Type> kTypes{{"boolean", Type::Boolean()},
                                                       {"int", Type::Int()},
                                                       {"long", Type::BigInt()},
                                                       {"float", Type::Float()},
                                                       {"double", Type::Double()},
                                                       {"date", Type::Date()},
                                                       {"time", Type::Time(3)},
                                                       {"timestamp", Type::Timestamp(6)},
                                                       {"timestamptz", Type::TimestampLtz(6)},
                                                       {"timestamp_ns", Type::Timestamp(9)},
                                                       {"timestamptz_ns", Type::TimestampLtz(9)},
                                                       {"string", Type::String()},
                                                       {"uuid", Type::Binary(16)},
                                                       {"binary", Type::Bytes()}};
  return kTypes;
}

std::optional<Type> PrimitiveType(const std::string& name) {
  static const RE2 kDecimal(R"(decimal\((\d+),(\d+)\))");
  static const RE2 kFixed(R"(fixed\[(\d+)\])");
  if (const auto plain = PlainTypes().find(name); plain != PlainTypes().end()) return plain->second;
  int32_t size = 0;
  int32_t scale = 0;
  if (RE2::FullMatch(name, kFixed, &size) && size > 0) return Type::Binary(size);
  const bool is_decimal =
      RE2::FullMatch(name, kDecimal, &size, &scale) && size > 0 && size <= Type::kMaxDecimalPrecision && scale <= size;
  return is_decimal ? std::optional(Type::Decimal(size, scale)) : std::nullopt;
}

std::string TypeNameOf(const Field& field) {
  const Type& type = field.type;
  if (type.IsInteger()) return type.kind() == TypeKind::kBigInt ? "long" : "int";
  if (type.IsString()) return "string";
  if (type.IsTimestamp() && type.precision() <= 6)
    return type.kind() == TypeKind::kTimestamp ? "timestamp" : "timestamptz";
  if (type.kind() == TypeKind::kDecimal) return fmt::format("decimal({},{})", type.precision(), type.scale());
  if (type.kind() == TypeKind::kBinary) return fmt::format("fixed[{}]", type.length());
  if (type.IsNested() && !type.children().empty()) {
    return type.kind() == TypeKind::kRow ? "struct" : type.kind() == TypeKind::kArray ? "list" : "map";
  }
  for (const auto& [name, plain] : PlainTypes()) {
    if (plain.kind() == type.kind() && !type.IsTimestamp()) return std::string(name);
  }
  throw Error(Fault::kUnsupported,
              fmt::format("an Iceberg table of version 2 cannot hold {} of type {}", QuoteIdentifier(field.name),
                          type.ToString()),
              type.IsTimestamp() ? "give it a precision of 6" : "");
}

SchemaField ParseField(int32_t id, std::string name, bool is_required, const Json& type);

std::vector<SchemaField> ParseFields(const Json& of_struct) {
  std::vector<SchemaField> fields;
  for (const Json& json : of_struct.at("fields")) {
    fields.push_back(ParseField(json.at("id"), json.at("name"), json.at("required"), json.at("type")));
    fields.back().doc = Member<std::string>(json, "doc");
    fields.back().initial_default = Items(json, "initial-default");
  }
  return fields;
}

SchemaField ParseField(int32_t id, std::string name, bool is_required, const Json& type) {
  SchemaField field{
      .id = id, .name = std::move(name), .is_required = is_required, .type = type.is_string() ? type : type.at("type")};
  std::erase(field.type, ' ');
  if (field.type == "struct") field.children = ParseFields(type);
  if (field.type == "list") {
    field.children.push_back(
        ParseField(type.at("element-id"), "element", type.at("element-required"), type.at("element")));
  }
  if (field.type == "map") {
    field.children.push_back(ParseField(type.at("key-id"), "key", true, type.at("key")));
    field.children.push_back(ParseField(type.at("value-id"), "value", type.at("value-required"), type.at("value")));
  }
  return field;
}

Json TypeToJson(const SchemaField& field);

Json StructToJson(std::span<const SchemaField> fields) {
  Json list = Json::array();
  for (const SchemaField& field : fields) {
    list.push_back(
        {{"id", field.id}, {"name", field.name}, {"required", field.is_required}, {"type", TypeToJson(field)}});
    if (field.doc) list.back()["doc"] = *field.doc;
  }
  return {{"type", "struct"}, {"fields", std::move(list)}};
}

Json TypeToJson(const SchemaField& field) {
  if (field.type == "struct") return StructToJson(field.children);
  if (field.children.empty()) return field.type;
  Json type{{"type", field.type}};
  for (const SchemaField& part : field.children) {
    type[part.name] = TypeToJson(part);
    type[part.name + "-id"] = part.id;
    if (part.name != "key") type[part.name + "-required"] = part.is_required;
  }
  return type;
}

bool FindPath(std::span<const SchemaField> fields, int32_t id, std::vector<const SchemaField*>& path) {
  for (const SchemaField& field : fields) {
    path.push_back(&field);
    if (field.id == id || (field.type == "struct" && FindPath(field.children, id, path))) return true;
    path.pop_back();
  }
  return false;
}

}  // namespace

SchemaField SchemaField::FromSql(const Field& field, int32_t& last_id) {
  SchemaField made{
      .id = ++last_id, .name = field.name, .is_required = !field.type.nullable(), .type = TypeNameOf(field)};
  for (const Field& child : field.type.children()) made.children.push_back(FromSql(child, last_id));
  if (made.type == "list") made.children[0].name = "element";
  if (made.type == "map") {
    made.children[0].name = "key";
    made.children[0].is_required = true;
    made.children[1].name = "value";
  }
  return made;
}

std::optional<Type> SchemaField::SqlType() const {
  std::vector<Field> parts;
  for (const SchemaField& child : children) {
    const std::optional<Type> part = child.SqlType();
    if (!part) return std::nullopt;
    parts.push_back({child.name, *part});
  }
  const std::optional<Type> sql = parts.empty()    ? PrimitiveType(type)
                                  : type == "list" ? Type::Array(parts[0].type)
                                  : type == "map"  ? Type::Map(parts[0].type, parts[1].type)
                                                   : Type::Row(parts);
  return sql ? std::optional(sql->WithNullable(!is_required)) : std::nullopt;
}

Field SchemaField::SqlField() const {
  if (const std::optional<Type> sql = SqlType()) return {name, *sql};
  throw Error(Fault::kUnsupported, fmt::format("column {} has the Iceberg type {}, which is not supported",
                                               QuoteIdentifier(name), Sample(ToText(TypeToJson(*this)))));
}

Schema Schema::FromJson(const Json& json) {
  return {Member<int32_t>(json, "schema-id").value_or(0), ParseFields(json),
          Member<std::vector<int32_t>>(json, "identifier-field-ids").value_or(std::vector<int32_t>())};
}

Json Schema::ToJson() const {
  Json json = StructToJson(fields);
  json["schema-id"] = id;
  if (!identifier_ids.empty()) json["identifier-field-ids"] = identifier_ids;
  return json;
}

std::vector<const SchemaField*> Schema::PathTo(int32_t field_id) const {
  std::vector<const SchemaField*> path;
  FindPath(fields, field_id, path);
  return path;
}

const SchemaField* Schema::Find(std::string_view name) const {
  auto found = std::ranges::find(fields, name, &SchemaField::name);
  if (found == fields.end()) {
    found = std::ranges::find_if(fields,
                                 [&](const SchemaField& field) { return absl::EqualsIgnoreCase(field.name, name); });
  }
  return found != fields.end() ? &*found : nullptr;
}

const SchemaField& Schema::Require(std::string_view name) const {
  if (const SchemaField* found = Find(name)) return *found;
  std::vector<std::string> names;
  for (const SchemaField& field : fields) names.push_back(field.name);
  throw Error(Fault::kEnvironment, fmt::format("the Iceberg table has no column {}", QuoteIdentifier(name)),
              SuggestName(name, names));
}

bool CanPromote(const std::string& from, const std::string& to) {
  if (from == to || (from == "int" && to == "long") || (from == "float" && to == "double")) return true;
  if (!from.starts_with("decimal") || !to.starts_with("decimal")) return false;
  const std::optional<Type> narrow = PrimitiveType(from);
  const std::optional<Type> wide = PrimitiveType(to);
  return narrow && wide && narrow->scale() == wide->scale() && narrow->precision() <= wide->precision();
}

}  // namespace millrace::connectors::iceberg
