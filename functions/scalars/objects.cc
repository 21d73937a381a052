#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "functions/binding.h"
#include "functions/scalars/scalars.h"

// Both functions take one argument of their own, and then a name and a value for each field.
namespace millrace::functions {
namespace {

ColumnPtr MakeObjects(const Call& call) {
  std::vector<ColumnPtr> fields;
  for (size_t i = 2; i < call.args.size(); i += 2) fields.push_back(Expand(call.args[i].column, call.rows));
  return Share(Column(call.type, fields, call.rows));
}

ColumnPtr UpdateObjects(const Call& call) {
  const std::span<const Field> fields = call.type.children();
  std::vector<std::optional<Reader<Value>>> updates(fields.size());
  for (size_t i = 1; i < call.args.size(); i += 2) {
    const auto field = std::ranges::find(fields, call.args[i].column->GetBytes(0), &Field::name);
    updates.at(field - fields.begin()).emplace(call.args[i + 1]);
  }
  const Reader<Value> objects(call.args[0]);
  Column out(call.type);
  for (size_t row = 0; row < call.rows; ++row) {
    const Value object = objects(row);
    if (object.IsNull()) {
      out.AppendNull();
      continue;
    }
    for (size_t i = 0; i < fields.size(); ++i) {
      (updates[i] ? (*updates[i])(row) : object.field(i)).AppendTo(out.mutable_child(i));
    }
    out.FinishRow();
  }
  return Share(std::move(out));
}

// Also makes each name a literal, which the kernels rely on.
std::vector<Field> BindNamedValues(const Function& function, Args& args) {
  if (args.size() % 2 == 0) function.Reject(args);
  std::vector<Field> fields;
  for (size_t i = 1; i < args.size(); i += 2) {
    const std::optional<std::string> name = ConstantString(args[i]);
    if (!name) function.Reject(args, "the name of a field must be a string literal");
    if (std::ranges::find(fields, *name, &Field::name) != fields.end()) {
      ThrowInvalid(fmt::format("{} names the field '{}' twice", function.name(), Sample(*name)));
    }
    args[i] = MakeString(*name);
    fields.push_back({*name, args[i + 1]->type});
  }
  return fields;
}

ExprPtr BindObjectOf(const Function& function, Args args) {
  std::vector<Field> fields = BindNamedValues(function, args);
  std::string class_name = ConstantString(args[0]).value_or("");
  if (class_name.empty()) function.Reject(args, "the class name must be a string literal, and not empty");
  return MakeTypedCall(function.name(), Type::Structured(std::move(class_name), std::move(fields)), std::move(args));
}

ExprPtr BindObjectUpdate(const Function& function, Args args) {
  const std::vector<Field> updates = BindNamedValues(function, args);
  const Type type = args[0]->type;
  if (!type.IsStructured()) function.Reject(args, "it updates a STRUCTURED value, such as OBJECT_OF makes");
  std::vector<Field> fields(type.children().begin(), type.children().end());
  for (const Field& update : updates) {
    const auto field = std::ranges::find(fields, update.name, &Field::name);
    if (field == fields.end()) {
      ThrowInvalid(fmt::format("{} has no field '{}'", type.Nullable().ToString(), Sample(update.name)));
    }
    field->type = update.type;
  }
  return MakeTypedCall(function.name(), type.WithChildren(std::move(fields)), std::move(args));
}

}  // namespace

void RegisterObjects(Registry& r) {
  r.Add("OBJECT_OF(class_name[, name, value, ...])", "A STRUCTURED value. The class need not exist.")
      .BindWith(BindObjectOf)
      .Vectorised(MakeObjects);
  r.Add("OBJECT_UPDATE(object[, name, value, ...])", "The object with other values, of any type, in those fields.")
      .BindWith(BindObjectUpdate)
      .Vectorised(UpdateObjects);
}

}  // namespace millrace::functions
