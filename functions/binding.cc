#include "functions/binding.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "functions/evaluator.h"

namespace millrace::functions {
namespace {

ColumnPtr ConstantValue(const ExprPtr& expr) {
  const ExprPtr folded = FoldConstants(expr, {});
  return folded->kind == Expr::Kind::kLiteral && !folded->literal->IsNull(0) ? folded->literal : nullptr;
}

}  // namespace

bool AnyNullable(std::span<const ExprPtr> args) {
  return std::any_of(args.begin(), args.end(), [](const ExprPtr& arg) { return arg->type.nullable(); });
}

bool IsCallOf(const Expr& expr, std::string_view function) {
  return expr.kind == Expr::Kind::kCall && expr.function == function;
}

std::string TypeList(std::span<const ExprPtr> args) {
  constexpr size_t kMostShown = 12;
  std::string list;
  for (size_t i = 0; i < args.size(); ++i) {
    if (i == kMostShown) return list + ", ...";
    if (i > 0) list += ", ";
    list += args[i]->type.Nullable().ToString();
  }
  return list;
}

void ThrowInvalid(std::string message, std::string hint) {
  throw Error(Fault::kQuery, std::move(message), std::move(hint));
}

void RejectArguments(std::string_view name, std::string_view usage, const Args& args, std::string hint) {
  ThrowInvalid(fmt::format("cannot apply {} to ({})", name, TypeList(args)),
               hint.empty() ? fmt::format("the form is {}", usage) : std::move(hint));
}

Type AsDecimalType(const Type& type) {
  if (!type.IsInteger()) return type;
  constexpr int32_t kDigits[] = {3, 5, 10, 19};
  const int32_t digits = kDigits[static_cast<int>(type.kind()) - static_cast<int>(TypeKind::kTinyInt)];
  return Type::Decimal(digits, 0).WithNullable(type.nullable());
}

std::optional<Type> CommonTypeOf(std::span<const ExprPtr> args) {
  std::vector<Type> types;
  for (const ExprPtr& arg : args) types.push_back(arg->type);
  return CommonType(types);
}

std::optional<Type> Unify(std::span<ExprPtr> args) {
  std::optional<Type> common = CommonTypeOf(args);
  if (common) {
    for (ExprPtr& arg : args) arg = MakeCast(arg, *common);
  }
  return common;
}

std::optional<int64_t> ConstantInteger(const ExprPtr& expr) {
  const ColumnPtr value = expr->type.IsInteger() ? ConstantValue(MakeCast(expr, Type::BigInt())) : nullptr;
  return value ? std::optional(value->Get<int64_t>(0)) : std::nullopt;
}

std::optional<std::string> ConstantString(const ExprPtr& expr) {
  const ColumnPtr value = expr->type.IsString() ? ConstantValue(expr) : nullptr;
  return value ? std::optional(std::string(value->GetBytes(0))) : std::nullopt;
}

}  // namespace millrace::functions
