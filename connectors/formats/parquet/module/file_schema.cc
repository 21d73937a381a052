#include "connectors/formats/parquet/module/file_schema.h"

namespace millrace::connectors::columnar {
namespace {

using parquet::schema::GroupNode;
using parquet::schema::Node;

// An unsigned integer takes the next wider type.
Type IntegerType(const parquet::IntLogicalType& type) {
  const int bits = type.is_signed() ? type.bit_width() : 2 * type.bit_width();
  if (bits > 64) return Type::Decimal(20, 0);
  return bits == 8 ? Type::TinyInt() : bits == 16 ? Type::SmallInt() : bits == 32 ? Type::Int() : Type::BigInt();
}

std::optional<Type> PlainType(parquet::Type::type physical) {
  switch (physical) {
    case parquet::Type::BOOLEAN:
      return Type::Boolean();
    case parquet::Type::INT32:
      return Type::Int();
    case parquet::Type::INT64:
      return Type::BigInt();
    case parquet::Type::INT96:
      return Type::Timestamp(9);
    case parquet::Type::FLOAT:
      return Type::Float();
    case parquet::Type::DOUBLE:
      return Type::Double();
    case parquet::Type::BYTE_ARRAY:
    case parquet::Type::FIXED_LEN_BYTE_ARRAY:
      return Type::Bytes();
    default:
      return std::nullopt;
  }
}

// libparquet has checked that the logical type suits the physical one.
std::optional<Type> TypeOfLeaf(const parquet::schema::PrimitiveNode& leaf) {
  const parquet::LogicalType& logical = *leaf.logical_type();
  if (logical.is_null()) return Type::Null();
  if (logical.is_string() || logical.is_enum() || logical.is_JSON() || logical.is_UUID()) return Type::String();
  if (logical.is_int()) return IntegerType(static_cast<const parquet::IntLogicalType&>(logical));
  if (logical.is_date()) return Type::Date();
  if (logical.is_time()) return Type::Time(3);
  if (logical.is_timestamp()) {
    const bool is_instant = static_cast<const parquet::TimestampLogicalType&>(logical).is_adjusted_to_utc();
    return is_instant ? Type::TimestampLtz(DigitsOf(logical)) : Type::Timestamp(DigitsOf(logical));
  }
  if (logical.is_decimal()) {
    const auto& decimal = static_cast<const parquet::DecimalLogicalType&>(logical);
    if (decimal.precision() > Type::kMaxDecimalPrecision) return std::nullopt;
    return Type::Decimal(decimal.precision(), decimal.scale());
  }
  if (logical.is_float16() || logical.is_interval()) return std::nullopt;
  return PlainType(leaf.physical_type());
}

Levels WithinList(Levels list) {
  ++list.present;
  ++list.repetition;
  return list;
}

// Today a list's repeated group wraps its element. Older writers repeated the element itself.
bool WrapsElement(const Node& repeated, const std::string& list_name) {
  if (!repeated.is_group() || repeated.name() == "array" || repeated.name() == list_name + "_tuple") return false;
  const auto& group = static_cast<const GroupNode&>(repeated);
  return group.field_count() == 1 && !group.field(0)->is_repeated();
}

}  // namespace

int DigitsOf(const parquet::LogicalType& type) {
  using Unit = parquet::LogicalType::TimeUnit;
  const Unit::unit unit = type.is_time() ? static_cast<const parquet::TimeLogicalType&>(type).time_unit()
                                         : static_cast<const parquet::TimestampLogicalType&>(type).time_unit();
  return unit == Unit::MILLIS ? 3 : unit == Unit::MICROS ? 6 : 9;
}

FileSchema::FileSchema(const parquet::SchemaDescriptor& schema) { root_ = ReadValue(*schema.group_node(), {}, 0); }

uint32_t FileSchema::Add(Levels levels) {
  levels.first_leaf = leaves_;
  levels_.push_back(levels);
  return levels_.size() - 1;
}

// A repeated field outside a list or a map is a list that is never NULL.
StoredColumn FileSchema::ReadField(const Node& node, Levels above, size_t depth) {
  if (node.is_optional()) ++above.present;
  if (!node.is_repeated()) return ReadValue(node, above, depth);
  const uint32_t id = Add(above);
  return StoredColumn::Nested(node.name(), id, TypeKind::kArray, {ReadValue(node, WithinList(above), depth + 1)});
}

StoredColumn FileSchema::ReadValue(const Node& node, Levels levels, size_t depth) {
  CheckNesting(depth);
  const uint32_t id = Add(levels);
  const std::optional<int32_t> field_id = node.field_id() >= 0 ? std::optional(node.field_id()) : std::nullopt;
  if (node.is_primitive()) {
    ++leaves_;
    const auto& leaf = static_cast<const parquet::schema::PrimitiveNode&>(node);
    return {.name = node.name(), .id = id, .type = TypeOfLeaf(leaf), .field_id = field_id};
  }
  const GroupNode* group = &static_cast<const GroupNode&>(node);
  const Node* const repeated =
      group->field_count() == 1 && group->field(0)->is_repeated() ? group->field(0).get() : nullptr;
  const bool is_list = repeated != nullptr && node.logical_type()->is_list();
  const bool is_map = repeated != nullptr && node.logical_type()->is_map() && repeated->is_group() &&
                      static_cast<const GroupNode*>(repeated)->field_count() == 2;
  std::vector<StoredColumn> children;
  if (is_list || is_map) levels = WithinList(levels);
  if (is_list && !WrapsElement(*repeated, node.name())) {
    children.push_back(ReadValue(*repeated, levels, depth + 1));
  } else {
    if (is_list || is_map) group = static_cast<const GroupNode*>(repeated);
    for (int i = 0; i < group->field_count(); ++i) children.push_back(ReadField(*group->field(i), levels, depth + 1));
  }
  const TypeKind kind = is_list ? TypeKind::kArray : is_map ? TypeKind::kMap : TypeKind::kRow;
  StoredColumn nested = StoredColumn::Nested(node.name(), id, kind, std::move(children));
  nested.field_id = field_id;
  return nested;
}

}  // namespace millrace::connectors::columnar
