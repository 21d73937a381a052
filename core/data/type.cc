#include "core/data/type.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace millrace {
namespace {

constexpr std::array<std::string_view, 25> kKindNames{"NULL",
                                                      "BOOLEAN",
                                                      "TINYINT",
                                                      "SMALLINT",
                                                      "INT",
                                                      "BIGINT",
                                                      "FLOAT",
                                                      "DOUBLE",
                                                      "DECIMAL",
                                                      "CHAR",
                                                      "VARCHAR",
                                                      "BINARY",
                                                      "VARBINARY",
                                                      "DATE",
                                                      "TIME",
                                                      "TIMESTAMP",
                                                      "TIMESTAMP_LTZ",
                                                      "INTERVAL MONTH",
                                                      "INTERVAL SECOND(3)",
                                                      "ARRAY",
                                                      "MAP",
                                                      "MULTISET",
                                                      "ROW",
                                                      "VARIANT",
                                                      "BITMAP"};

std::string Quote(std::string_view text, char quote) {
  std::string quoted(1, quote);
  for (const char c : text) quoted.append(c == quote ? 2 : 1, c);
  return quoted + quote;
}

std::string DescribeFields(std::span<const Field> fields, bool with_names) {
  std::string text;
  for (const Field& field : fields) {
    if (!text.empty()) text += ", ";
    if (with_names) text += QuoteIdentifier(field.name) + " ";
    text += field.type.ToString();
  }
  return text;
}

std::string DescribeNullable(const Type& type) {
  const std::string_view name = kKindNames[static_cast<size_t>(type.kind())];
  if (type.length() == Type::kMaxLength && type.kind() == TypeKind::kVarchar) return "STRING";
  if (type.length() == Type::kMaxLength && type.kind() == TypeKind::kVarbinary) return "BYTES";
  if (type.kind() == TypeKind::kDecimal) return fmt::format("{}({}, {})", name, type.precision(), type.scale());
  if (type.HasLength() || type.IsTimestamp() || type.kind() == TypeKind::kTime) {
    return fmt::format("{}({})", name, type.precision());
  }
  if (!type.IsNested()) return std::string(name);
  if (type.IsStructured()) {
    return fmt::format("STRUCTURED<{}{}{}>", QuoteString(type.class_name()), type.children().empty() ? "" : ", ",
                       DescribeFields(type.children(), true));
  }
  const auto shown = type.kind() == TypeKind::kMultiset ? type.children().first(1) : type.children();
  return fmt::format("{}<{}>", name, DescribeFields(shown, type.kind() == TypeKind::kRow));
}

}  // namespace

struct Type::Nested {
  std::vector<Field> children;
  std::string class_name;
};

Type::Type(TypeKind kind, std::vector<Field> children, std::string class_name)
    : kind_(kind), nested_(std::make_shared<const Nested>(Nested{std::move(children), std::move(class_name)})) {}

Type Type::Array(Type element) { return {TypeKind::kArray, {{"element", std::move(element)}}}; }

Type Type::Map(Type key, Type value) {
  return {TypeKind::kMap, {{"key", std::move(key)}, {"value", std::move(value)}}};
}

Type Type::Multiset(Type element) {
  return {TypeKind::kMultiset, {{"key", std::move(element)}, {"value", Int().NotNull()}}};
}

Type Type::Row(std::vector<Field> fields) { return {TypeKind::kRow, std::move(fields)}; }

Type Type::Structured(std::string class_name, std::vector<Field> fields) {
  return {TypeKind::kRow, std::move(fields), std::move(class_name)};
}

std::span<const Field> Type::children() const { return nested_ ? nested_->children : std::span<const Field>(); }

const Type& Type::child(size_t index) const { return nested_->children[index].type; }

std::string_view Type::class_name() const { return nested_ ? nested_->class_name : std::string_view(); }

Layout Type::layout() const {
  switch (kind_) {
    case TypeKind::kNull:
    case TypeKind::kBoolean:
      return Layout::kUInt8;
    case TypeKind::kTinyInt:
      return Layout::kInt8;
    case TypeKind::kSmallInt:
      return Layout::kInt16;
    case TypeKind::kInt:
    case TypeKind::kDate:
    case TypeKind::kTime:
    case TypeKind::kIntervalYearMonth:
      return Layout::kInt32;
    case TypeKind::kBigInt:
    case TypeKind::kIntervalDayTime:
      return Layout::kInt64;
    case TypeKind::kFloat:
      return Layout::kFloat;
    case TypeKind::kDouble:
      return Layout::kDouble;
    case TypeKind::kDecimal:
      return Layout::kInt128;
    case TypeKind::kTimestamp:
    case TypeKind::kTimestampLtz:
      return precision_ <= 6 ? Layout::kInt64 : Layout::kInt128;
    case TypeKind::kChar:
    case TypeKind::kVarchar:
    case TypeKind::kBinary:
    case TypeKind::kVarbinary:
    case TypeKind::kVariant:
    case TypeKind::kBitmap:
      return Layout::kBytes;
    case TypeKind::kArray:
    case TypeKind::kMap:
    case TypeKind::kMultiset:
      return Layout::kList;
    case TypeKind::kRow:
      break;
  }
  return Layout::kStruct;
}

Type Type::WithChildren(std::vector<Field> children) const {
  return Type(kind_, std::move(children), std::string(class_name())).WithNullable(nullable_);
}

Type Type::WithNullable(bool nullable) const {
  Type type = *this;
  type.nullable_ = nullable;
  return type;
}

bool Type::HoldsVariant() const {
  return IsVariant() || std::ranges::any_of(children(), [](const Field& child) { return child.type.HoldsVariant(); });
}

bool Type::HoldsBitmap() const {
  return IsBitmap() || std::ranges::any_of(children(), [](const Field& child) { return child.type.HoldsBitmap(); });
}

std::string Type::ToString() const { return DescribeNullable(*this) + (nullable_ ? "" : " NOT NULL"); }

bool Type::operator==(const Type& other) const {
  return kind_ == other.kind_ && nullable_ == other.nullable_ && precision_ == other.precision_ &&
         scale_ == other.scale_ &&
         (nested_ == other.nested_ ||
          (class_name() == other.class_name() && std::ranges::equal(children(), other.children())));
}

std::vector<Type> TypesOf(std::span<const Field> fields) {
  std::vector<Type> types;
  types.reserve(fields.size());
  for (const Field& field : fields) types.push_back(field.type);
  return types;
}

std::string QuoteIdentifier(std::string_view name) { return Quote(name, '`'); }

std::string QuoteString(std::string_view text) { return Quote(text, '\''); }

}  // namespace millrace
