#include "connectors/formats/parquet/module/written_schema.h"

#include <arrow/type.h>

namespace millrace::connectors::columnar {
namespace {

using parquet::LogicalType;
using parquet::Repetition;
using parquet::schema::NodePtr;

struct LeafType {
  parquet::Type::type physical;
  std::shared_ptr<const LogicalType> logical = LogicalType::None();
  int length = -1;
};

// Where Iceberg's differs from Flink's.
std::optional<LeafType> IcebergLeafType(const Type& type, const NumberedField& field) {
  if (type.kind() == TypeKind::kTime) {
    return {{parquet::Type::INT64, LogicalType::Time(false, LogicalType::TimeUnit::MICROS)}};
  }
  if (type.kind() == TypeKind::kBinary) {
    return {{parquet::Type::FIXED_LEN_BYTE_ARRAY, field.is_uuid ? LogicalType::UUID() : LogicalType::None(),
             type.length()}};
  }
  if (type.kind() != TypeKind::kDecimal || type.precision() > 18) return std::nullopt;
  return {{type.precision() <= 9 ? parquet::Type::INT32 : parquet::Type::INT64,
           LogicalType::Decimal(type.precision(), type.scale())}};
}

class SchemaBuilder {
 public:
  SchemaBuilder(const ColumnarOptions& options, const TimeZone& zone) : options_(options), zone_(zone) {}

  // `numbered` is empty, or has one for each field.
  parquet::schema::NodeVector Fields(std::span<const Field> fields, std::span<const NumberedField> numbered) const {
    parquet::schema::NodeVector nodes;
    for (size_t i = 0; i < fields.size(); ++i) {
      nodes.push_back(NodeOf(fields[i].name, fields[i].type, numbered.empty() ? nullptr : &numbered[i]));
    }
    return nodes;
  }

 private:
  NodePtr NodeOf(const std::string& name, const Type& type, const NumberedField* numbered, bool is_key = false) const {
    using parquet::schema::GroupNode;
    const bool is_required = is_key || (numbered != nullptr && numbered->is_required);
    const Repetition::type repetition = is_required ? Repetition::REQUIRED : Repetition::OPTIONAL;
    const int id = numbered != nullptr ? numbered->id : -1;
    if (!type.IsNested()) {
      const std::optional<LeafType> own = numbered != nullptr ? IcebergLeafType(type, *numbered) : std::nullopt;
      const LeafType leaf = own ? *own : FlinkLeafType(type);
      return parquet::schema::PrimitiveNode::Make(name, repetition, leaf.logical, leaf.physical, leaf.length, id);
    }
    std::span<const NumberedField> parts;
    if (numbered != nullptr) parts = numbered->children;
    if (type.kind() == TypeKind::kRow) {
      return GroupNode::Make(name, repetition, Fields(type.children(), parts), nullptr, id);
    }
    const auto part = [&](const char* part_name, size_t index, bool is_map_key) {
      return NodeOf(part_name, type.child(index), parts.empty() ? nullptr : &parts[index], is_map_key);
    };
    if (type.kind() == TypeKind::kArray) {
      const NodePtr list = GroupNode::Make("list", Repetition::REPEATED, {part("element", 0, false)});
      return GroupNode::Make(name, repetition, {list}, LogicalType::List(), id);
    }
    const NodePtr entries =
        GroupNode::Make("key_value", Repetition::REPEATED, {part("key", 0, true), part("value", 1, false)});
    return GroupNode::Make(name, repetition, {entries}, LogicalType::Map(), id);
  }

  LeafType FlinkLeafType(const Type& type) const {
    switch (type.kind()) {
      case TypeKind::kBoolean:
        return {parquet::Type::BOOLEAN};
      case TypeKind::kTinyInt:
        return {parquet::Type::INT32, LogicalType::Int(8, true)};
      case TypeKind::kSmallInt:
        return {parquet::Type::INT32, LogicalType::Int(16, true)};
      case TypeKind::kInt:
        return {parquet::Type::INT32};
      case TypeKind::kBigInt:
        return {parquet::Type::INT64};
      case TypeKind::kFloat:
        return {parquet::Type::FLOAT};
      case TypeKind::kDouble:
        return {parquet::Type::DOUBLE};
      case TypeKind::kDecimal:
        return {parquet::Type::FIXED_LEN_BYTE_ARRAY, LogicalType::Decimal(type.precision(), type.scale()),
                arrow::DecimalType::DecimalSize(type.precision())};
      case TypeKind::kDate:
        return {parquet::Type::INT32, LogicalType::Date()};
      case TypeKind::kTime:
        return {parquet::Type::INT32, LogicalType::Time(true, LogicalType::TimeUnit::MILLIS)};
      case TypeKind::kTimestamp:
      case TypeKind::kTimestampLtz:
        if (!options_.writes_int64_timestamps) return {parquet::Type::INT96};
        return {parquet::Type::INT64, TimestampType(type)};
      default:
        return {parquet::Type::BYTE_ARRAY, type.IsString() ? LogicalType::String() : LogicalType::None()};
    }
  }

  std::shared_ptr<const LogicalType> TimestampType(const Type& type) const {
    using Unit = LogicalType::TimeUnit;
    const int digits = options_.timestamp_digits.value_or(type.precision() > 6 ? 9 : 6);
    const bool holds_instants = type.kind() == TypeKind::kTimestampLtz || !zone_.IsUtc();
    return LogicalType::Timestamp(holds_instants, digits == 3   ? Unit::MILLIS
                                                  : digits == 6 ? Unit::MICROS
                                                                : Unit::NANOS);
  }

  const ColumnarOptions& options_;
  const TimeZone& zone_;
};

}  // namespace

std::shared_ptr<parquet::schema::GroupNode> SchemaToWrite(std::span<const Field> columns,
                                                          const ColumnarOptions& options, const TimeZone& zone) {
  return std::static_pointer_cast<parquet::schema::GroupNode>(parquet::schema::GroupNode::Make(
      "schema", Repetition::REQUIRED, SchemaBuilder(options, zone).Fields(columns, options.numbered_fields)));
}

}  // namespace millrace::connectors::columnar
