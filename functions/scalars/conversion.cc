#include <fmt/format.h>

#include "core/error.h"
#include "functions/binding.h"
#include "functions/casts/caster.h"
#include "functions/scalars/scalars.h"

namespace millrace {
namespace functions {
namespace {

ColumnPtr TryCast(const Call& call) {
  return CastColumn(call.args[0].column, *call.args[0].type, call.type, call.context.zone).values;
}

ColumnPtr Cast(const Call& call) {
  const CastResult result = CastColumn(call.args[0].column, *call.args[0].type, call.type, call.context.zone);
  for (const CastFailure& failure : result.failures) {
    if (!call.wanted.Contains(failure.row)) continue;
    ThrowBadValue(fmt::format("cannot cast '{}' to {}", Sample(failure.text), failure.type->Nullable().ToString()),
                  "TRY_CAST gives NULL for such a value");
  }
  return result.values;
}

void CheckCast(const Type& from, const Type& to) {
  if (CanCast(from, to)) return;
  const char* hint = from.IsNumeric() && to.IsTimestamp()   ? "use TO_TIMESTAMP_LTZ(value, 0), or 3 for milliseconds"
                     : from.IsTimestamp() && to.IsNumeric() ? "use UNIX_TIMESTAMP(CAST(value AS STRING))"
                                                            : "";
  ThrowInvalid(fmt::format("cannot cast {} to {}", from.Nullable().ToString(), to.Nullable().ToString()), hint);
}

// As Flink stores a type, with every length spelled out.
std::string SerializableName(const Type& type) {
  std::string name = type.ToString();
  char quote = 0;
  for (size_t i = 0; i < name.size(); ++i) {
    if (quote == 0 && (name[i] == '`' || name[i] == '\'')) {
      quote = name[i];
    } else if (name[i] == quote) {
      quote = 0;
    }
    if (quote != 0) continue;
    const std::string_view rest = std::string_view(name).substr(i);
    if (rest.starts_with("STRING")) {
      name.replace(i, 6, fmt::format("VARCHAR({})", Type::kMaxLength));
    } else if (rest.starts_with("BYTES")) {
      name.replace(i, 5, fmt::format("VARBINARY({})", Type::kMaxLength));
    } else if (rest.starts_with("TIMESTAMP_LTZ(")) {
      name.replace(i, 16, fmt::format("TIMESTAMP({}) WITH LOCAL TIME ZONE", rest[14]));
    }
  }
  return name;
}

ExprPtr BindTypeOf(const Function& function, Args args) {
  function.RequireCount(args, 1, 2);
  const auto text = [](const std::string& name) { return MakeTryCast(MakeString(name), Type::String()); };
  const ExprPtr summary = text(args[0]->type.ToString());
  if (args.size() == 1) return summary;
  if (args[1]->type.kind() != TypeKind::kBoolean) function.Reject(args);
  return MakeCall("CASE", {args[1], text(SerializableName(args[0]->type)), summary});
}

}  // namespace

void RegisterConversion(Registry& r) {
  r.Section("Conversion");
  r.Add("CAST(value AS type)", "The value as another type. Fails on a string that cannot be read.").Vectorised(Cast);
  r.Add("TRY_CAST(value AS type)", "Like CAST, but NULL where that fails.").Vectorised(TryCast);
  r.Add("TYPEOF(value[, in_full])", "The name of the value's type.").BindWith(BindTypeOf);
}

}  // namespace functions

ExprPtr MakeCast(ExprPtr value, const Type& to) {
  if (value->type.Nullable() == to.Nullable()) return value;
  functions::CheckCast(value->type, to);
  if (value->type.kind() == TypeKind::kNull) return MakeNull(to);
  const Type type = to.WithNullable(value->type.nullable());
  return MakeTypedCall("CAST", type, {std::move(value)});
}

ExprPtr MakeTryCast(ExprPtr value, const Type& to) {
  functions::CheckCast(value->type, to);
  return MakeTypedCall("TRY_CAST", to.Nullable(), {std::move(value)});
}

}  // namespace millrace
