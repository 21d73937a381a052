#include <fmt/format.h>

#include <algorithm>

#include "connectors/formats/avro/schema.h"
#include "core/error.h"
#include "core/text/number_text.h"

// The text follows what Flink writes, because a registry tells schemas apart by it.
namespace millrace::connectors::avro {
namespace {

bool IsAvroName(std::string_view name) {
  return !name.empty() && !IsDigit(name[0]) && std::all_of(name.begin(), name.end(), [](char c) {
    return IsDigit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || (c & 0x80) != 0;
  });
}

std::string WithLogicalType(std::string_view type, std::string_view logical) {
  return fmt::format(R"({{"type":"{}","logicalType":"{}"}})", type, logical);
}

class SchemaWriter {
 public:
  explicit SchemaWriter(bool legacy_timestamps) : legacy_timestamps_(legacy_timestamps) {}

  std::string RecordOf(std::span<const Field> fields, const std::string& name, std::string_view attributes) {
    std::string list;
    for (const Field& field : fields) {
      if (!IsAvroName(field.name)) {
        throw Error(Fault::kQuery, fmt::format("Avro cannot name a field {}", QuoteIdentifier(field.name)),
                    "use letters, digits and underscores, and no digit at the start");
      }
      list += fmt::format(R"({}{{"name":"{}","type":{}{}}})", list.empty() ? "" : ",", field.name,
                          Of(field.type, name + "_" + field.name), field.type.nullable() ? R"(,"default":null)" : "");
    }
    // The paths a_b.c and a.b_c would give two records one name.
    const auto uses = std::count(names_.begin(), names_.end(), name);
    names_.push_back(name);
    return fmt::format(R"({{"type":"record","name":"{}{}",{}"fields":[{}]}})", name,
                       uses > 0 ? std::to_string(uses) : "", attributes, list);
  }

 private:
  std::string Of(const Type& type, const std::string& name) {
    const std::string text = NotNull(type, name);
    return type.nullable() && type.kind() != TypeKind::kNull ? fmt::format(R"(["null",{}])", text) : text;
  }

  std::string NotNull(const Type& type, const std::string& name) {
    if (type.IsString()) return R"("string")";
    if (type.IsBinary()) return R"("bytes")";
    if (type.IsTimestamp()) {
      const bool local = type.kind() == TypeKind::kTimestamp && !legacy_timestamps_;
      const char* unit = type.precision() <= 3 ? "millis" : type.precision() <= 6 ? "micros" : "nanos";
      return WithLogicalType("long", fmt::format("{}timestamp-{}", local ? "local-" : "", unit));
    }
    switch (type.kind()) {
      case TypeKind::kNull:
        return R"("null")";
      case TypeKind::kBoolean:
        return R"("boolean")";
      case TypeKind::kFloat:
        return R"("float")";
      case TypeKind::kDouble:
        return R"("double")";
      case TypeKind::kDecimal:
        return fmt::format(R"({{"type":"bytes","logicalType":"decimal","precision":{},"scale":{}}})", type.precision(),
                           type.scale());
      case TypeKind::kDate:
        return WithLogicalType("int", "date");
      case TypeKind::kTime:
        return WithLogicalType("int", "time-millis");
      case TypeKind::kArray:
        return fmt::format(R"({{"type":"array","items":{}}})", Of(type.child(0), name));
      case TypeKind::kMap:
        return fmt::format(R"({{"type":"map","values":{}}})", Of(type.child(1), name));
      case TypeKind::kMultiset:
        return R"({"type":"map","values":["null","int"]})";
      case TypeKind::kRow:
        return RecordOf(type.children(), name, "");
      default:
        return type.layout() == Layout::kInt64 ? R"("long")" : R"("int")";
    }
  }

  const bool legacy_timestamps_;
  std::vector<std::string> names_;
};

Type TypeOf(const Node& node, std::vector<const Node*>& enclosing, size_t& budget);

Type LogicalTypeOf(const Node& node) {
  const int precision = node.ticks_per_second == 1000 ? 3 : node.ticks_per_second == 1'000'000 ? 6 : 9;
  if (node.logical == Logical::kDecimal) {
    return Type::Decimal(std::min(node.precision, Type::kMaxDecimalPrecision), node.scale);
  }
  if (node.logical == Logical::kUuid) return Type::String();
  if (node.logical == Logical::kDate) return Type::Date();
  return node.logical == Logical::kTime ? Type::Time(3) : Type::Timestamp(precision);
}

Type RowOf(const Node& record, std::vector<const Node*>& enclosing, size_t& budget) {
  if (std::count(enclosing.begin(), enclosing.end(), &record) > 0 || enclosing.size() > kMaxDepth) {
    throw Error(Fault::kUnsupported,
                fmt::format("no SQL type holds the Avro {}, which holds itself", record.ToString()));
  }
  enclosing.push_back(&record);
  std::vector<Field> fields;
  for (const Member& field : record.members) fields.push_back({field.name, TypeOf(*field.type, enclosing, budget)});
  enclosing.pop_back();
  return Type::Row(std::move(fields));
}

// Records that name each other can stand for a type of any size, hence the budget.
Type TypeOf(const Node& node, std::vector<const Node*>& enclosing, size_t& budget) {
  if (budget-- == 0) throw Error(Fault::kUnsupported, "the Avro schema has too many fields");
  if (node.connect != nullptr) return node.connect->ColumnType(node.precision, node.scale).NotNull();
  if (node.logical != Logical::kNone) return LogicalTypeOf(node).NotNull();
  if (node.kind == Kind::kUnion) {
    const auto nulls = std::count_if(node.members.begin(), node.members.end(),
                                     [](const Member& branch) { return branch.type->kind == Kind::kNull; });
    if (node.members.size() - nulls != 1) {
      throw Error(Fault::kUnsupported, fmt::format("no SQL type holds the Avro union of {}", node.ToString()));
    }
    return TypeOf(node.WithoutNull(), enclosing, budget).WithNullable(nulls > 0);
  }
  if (node.kind == Kind::kNull) return Type::Null();
  if (node.kind == Kind::kRecord) return RowOf(node, enclosing, budget).NotNull();
  if (node.kind == Kind::kArray) return Type::Array(TypeOf(node.item(), enclosing, budget)).NotNull();
  if (node.kind == Kind::kMap) {
    return Type::Map(Type::String().NotNull(), TypeOf(node.item(), enclosing, budget)).NotNull();
  }
  if (node.kind == Kind::kFixed) return Type::Varbinary(static_cast<int32_t>(node.size)).NotNull();
  const Type primitives[] = {Type::Boolean(), Type::Int(),   Type::BigInt(), Type::Float(),
                             Type::Double(),  Type::Bytes(), Type::String()};
  return primitives[static_cast<size_t>(std::min(node.kind, Kind::kString)) - 1].NotNull();
}

}  // namespace

std::vector<Field> Schema::Columns() const {
  if (root().WithoutNull().kind != Kind::kRecord) {
    throw Error(Fault::kQuery, fmt::format("the Avro schema is a {}, not a record", root().ToString()));
  }
  std::vector<const Node*> enclosing;
  size_t budget = 100'000;
  const Type row = RowOf(root().WithoutNull(), enclosing, budget);
  return {row.children().begin(), row.children().end()};
}

Schema Schema::Of(std::span<const Field> columns, bool legacy_timestamps) {
  return Parse(
      SchemaWriter(legacy_timestamps).RecordOf(columns, "record", R"("namespace":"org.apache.flink.avro.generated",)"));
}

}  // namespace millrace::connectors::avro
