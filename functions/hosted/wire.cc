#include "functions/hosted/wire.h"

#include "core/check.h"

namespace millrace::functions {

void AppendWireType(const Type& type, Buffer& out) {
  out.AppendFixed(type.kind());
  out.AppendFixed(type.nullable());
  out.AppendVarint(type.precision());
  out.AppendVarint(type.scale());
  out.AppendSized(type.class_name());
  out.AppendVarint(type.children().size());
  for (const Field& child : type.children()) {
    out.AppendSized(child.name);
    AppendWireType(child.type, out);
  }
}

Type ReadWireType(ByteReader& in) {
  const auto kind = in.ReadFixed<TypeKind>();
  const bool nullable = in.ReadFixed<uint8_t>() != 0;
  const auto precision = static_cast<int32_t>(in.ReadVarint());
  const auto scale = static_cast<int32_t>(in.ReadVarint());
  const std::string class_name(in.ReadSized());
  std::vector<Field> children;
  for (uint64_t count = in.ReadVarint(); count > 0; --count) {
    std::string name(in.ReadSized());
    children.push_back({std::move(name), ReadWireType(in)});
  }
  CHECK(kind <= TypeKind::kRow, "a helper has named an unknown type");
  switch (kind) {
    case TypeKind::kArray:
      return Type::Array(children.at(0).type).WithNullable(nullable);
    case TypeKind::kMap:
      return Type::Map(children.at(0).type, children.at(1).type).WithNullable(nullable);
    case TypeKind::kMultiset:
      return Type::Multiset(children.at(0).type).WithNullable(nullable);
    case TypeKind::kRow:
      return Type(kind, std::move(children), class_name).WithNullable(nullable);
    default:
      return Type(kind, precision, scale).WithNullable(nullable);
  }
}

void ReadWireColumn(ByteReader& in, size_t rows, Column& out) {
  Column values(out.type());
  values.Deserialize(in);
  CHECK(values.size() == rows, "a helper has not given one result for each row");
  if (out.size() == 0) {
    out = std::move(values);
  } else {
    out.AppendRange(values, 0, rows);
  }
}

}  // namespace millrace::functions
