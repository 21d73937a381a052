#include "proto/convert.h"

#include <map>

#include "core/check.h"
#include "core/error.h"

namespace millrace {
namespace {

void AddParts(const Type& type, pb::Type& out) {
  for (const Field& child : type.children()) AddParts(child.type, out);
  pb::Type::Part& part = *out.add_parts();
  part.set_kind(static_cast<uint32_t>(type.kind()));
  part.set_nullable(type.nullable());
  part.set_precision(type.precision());
  part.set_scale(type.scale());
  part.set_class_name(std::string(type.class_name()));
  for (const Field& child : type.children()) part.add_child_names(child.name);
}

// A part that the expression shares is stored once. Returns its position.
uint32_t AddParts(const Expr& expr, std::map<const Expr*, uint32_t>& stored, pb::Expr& out) {
  if (const auto known = stored.find(&expr); known != stored.end()) return known->second;
  pb::Expr::Part part;
  for (const ExprPtr& arg : expr.args) part.add_args(AddParts(*arg, stored, out));
  *part.mutable_type() = ToProto(expr.type);
  switch (expr.kind) {
    case Expr::Kind::kColumn:
      part.set_column(expr.index);
      break;
    case Expr::Kind::kField:
      part.set_field(expr.index);
      break;
    case Expr::Kind::kCall:
      part.set_function(expr.function);
      break;
    case Expr::Kind::kLiteral: {
      Buffer value;
      EncodeValue(*expr.literal, 0, value);
      part.set_literal(std::string(value.view()));
    }
  }
  *out.add_parts() = std::move(part);
  return stored[&expr] = out.parts_size() - 1;
}

[[noreturn]] void ThrowMalformed() { throw Error(Fault::kInternal, "the job graph is malformed"); }

}  // namespace

pb::Type ToProto(const Type& type) {
  pb::Type out;
  AddParts(type, out);
  return out;
}

Type FromProto(const pb::Type& type) {
  std::vector<Type> stack;
  for (const pb::Type::Part& part : type.parts()) {
    const size_t count = part.child_names_size();
    if (count > stack.size() || part.kind() > static_cast<uint32_t>(TypeKind::kBitmap)) ThrowMalformed();
    std::vector<Field> children;
    for (const std::string& name : part.child_names()) {
      children.push_back({name, stack[stack.size() - count + children.size()]});
    }
    stack.resize(stack.size() - count);
    const Type plain(static_cast<TypeKind>(part.kind()), part.precision(), part.scale());
    const Type whole = plain.IsNested() ? Type(plain.kind(), std::move(children), part.class_name()) : plain;
    stack.push_back(whole.WithNullable(part.nullable()));
  }
  if (stack.size() != 1) ThrowMalformed();
  return stack[0];
}

pb::Expr ToProto(const Expr& expr) {
  pb::Expr out;
  std::map<const Expr*, uint32_t> stored;
  AddParts(expr, stored, out);
  return out;
}

ExprPtr FromProto(const pb::Expr& expr) {
  std::vector<ExprPtr> parts;
  for (const pb::Expr::Part& part : expr.parts()) {
    auto built = std::make_shared<Expr>();
    built->type = FromProto(part.type());
    for (const uint32_t arg : part.args()) built->args.push_back(parts.at(arg));
    if (part.has_literal()) {
      Column value(built->type);
      ByteReader in(part.literal());
      DecodeValue(in, value);
      built->literal = Share(std::move(value));
    } else if (part.has_function()) {
      built->kind = Expr::Kind::kCall;
      built->function = part.function();
    } else {
      built->kind = part.has_column() ? Expr::Kind::kColumn : Expr::Kind::kField;
      built->index = part.has_column() ? part.column() : part.field();
    }
    parts.push_back(std::move(built));
  }
  if (parts.empty()) ThrowMalformed();
  return parts.back();
}

Repeated<pb::Field> ToProto(std::span<const Field> fields) {
  Repeated<pb::Field> out;
  for (const Field& field : fields) {
    pb::Field& added = *out.Add();
    added.set_name(field.name);
    *added.mutable_type() = ToProto(field.type);
  }
  return out;
}

std::vector<Field> FromProto(const Repeated<pb::Field>& fields) {
  std::vector<Field> out;
  for (const pb::Field& field : fields) out.push_back({field.name(), FromProto(field.type())});
  return out;
}

std::vector<Type> FromProto(const Repeated<pb::Type>& types) {
  std::vector<Type> out;
  for (const pb::Type& type : types) out.push_back(FromProto(type));
  return out;
}

std::vector<ExprPtr> FromProto(const Repeated<pb::Expr>& exprs) {
  std::vector<ExprPtr> out;
  for (const pb::Expr& expr : exprs) out.push_back(FromProto(expr));
  return out;
}

std::vector<uint32_t> FromProto(const google::protobuf::RepeatedField<uint32_t>& columns) {
  return {columns.begin(), columns.end()};
}

Settings FromProto(const google::protobuf::Map<std::string, std::string>& settings) {
  Settings out;
  for (const auto& [key, value] : settings) {
    try {
      out.Set(key, value);
    } catch (const Error& refusal) {
      // The job of an earlier release may hold a setting that it passed over, and that is refused today.
      if (refusal.fault() == Fault::kInternal) throw;
    }
  }
  return out;
}

SortKeys FromProto(const Repeated<pb::SortKey>& keys) {
  SortKeys out;
  for (const pb::SortKey& key : keys) {
    out.columns.push_back(key.column());
    out.orders.push_back({.descending = key.descending(), .nulls_last = key.nulls_last()});
  }
  return out;
}

google::protobuf::Any Packed(const google::protobuf::Message& spec) {
  google::protobuf::Any packed;
  const bool is_packed = packed.PackFrom(spec);
  CHECK(is_packed, "a spec is too large to be stored");
  return packed;
}

}  // namespace millrace
