#include <fmt/format.h>

#include <algorithm>

#include "functions/binding.h"
#include "functions/scalars/scalars.h"

// The evaluator computes AND, OR, CASE and COALESCE itself, since it has to hold their arguments back.
namespace millrace::functions {
namespace {

bool Not(bool value) noexcept { return !value; }

template <bool kValue, bool kNegated>
bool Is(std::optional<bool> value) {
  return (value == kValue) != kNegated;
}

template <int kSign>
Value Extreme(Variadic<Value> values) {
  Value best = values[0];
  for (size_t i = 1; i < values.size(); ++i) {
    if (CompareValues(values[i], best) * kSign > 0) best = values[i];
  }
  return best;
}

ExprPtr Condition(const Function& function, const ExprPtr& condition) {
  const Type& type = condition->type;
  if (type.kind() != TypeKind::kBoolean && type.kind() != TypeKind::kNull) {
    ThrowInvalid(fmt::format("{} needs a BOOLEAN condition, not {}", function.name(), type.Nullable().ToString()));
  }
  return MakeCast(condition, Type::Boolean());
}

ExprPtr BindConnective(const Function& function, Args args) {
  function.RequireCount(args, 1);
  Args operands;
  for (const ExprPtr& arg : args) {
    if (IsCallOf(*arg, function.name())) {
      operands.insert(operands.end(), arg->args.begin(), arg->args.end());
    } else {
      operands.push_back(Condition(function, arg));
    }
  }
  return operands.size() == 1 ? operands[0] : function.MakeCall(Type::Boolean(), std::move(operands));
}

Type UnifyResults(const Function& function, Args& results) {
  const std::optional<Type> type = Unify(results);
  if (!type) {
    ThrowInvalid(fmt::format("the values of {} have no common type: {}", function.name(), TypeList(results)),
                 "cast them to one type");
  }
  return *type;
}

ExprPtr BindCase(const Function& function, Args args) {
  if (args.size() % 2 == 0) args.push_back(MakeNull(Type::Null()));
  function.RequireCount(args, 3);
  Args results;
  bool nullable = args.back()->type.nullable();
  for (size_t i = 0; i + 1 < args.size(); i += 2) {
    const bool guarded = IsCallOf(*args[i], "IS NOT NULL") && SameExpr(*args[i]->args[0], *args[i + 1]);
    nullable |= args[i + 1]->type.nullable() && !guarded;
    args[i] = Condition(function, args[i]);
    results.push_back(args[i + 1]);
  }
  results.push_back(args.back());
  const Type type = UnifyResults(function, results);
  for (size_t i = 0; i < results.size(); ++i) args[std::min(2 * i + 1, args.size() - 1)] = results[i];
  return MakeTypedCall("CASE", type.WithNullable(nullable), std::move(args));
}

// Unlike CASE, Flink's own functions put a decimal with a FLOAT as FLOAT, and both timestamps as TIMESTAMP_LTZ.
Type UnifyArguments(const Function& function, Args& args) {
  const auto has = [&](TypeKind kind) {
    return std::any_of(args.begin(), args.end(), [&](const ExprPtr& arg) { return arg->type.kind() == kind; });
  };
  const bool to_float = has(TypeKind::kFloat) && !has(TypeKind::kDouble);
  const bool to_instant = has(TypeKind::kTimestampLtz);
  for (ExprPtr& arg : args) {
    if (to_float && arg->type.IsNumeric()) arg = MakeCast(arg, Type::Float());
    if (to_instant && arg->type.IsTimestamp()) arg = MakeCast(arg, Type::TimestampLtz(arg->type.precision()));
  }
  return UnifyResults(function, args);
}

ExprPtr BindCoalesce(const Function& function, Args args) {
  function.RequireCount(args, 1);
  const Type type = UnifyArguments(function, args);
  const bool nullable = std::all_of(args.begin(), args.end(), [](const ExprPtr& arg) { return arg->type.nullable(); });
  return MakeTypedCall("COALESCE", type.WithNullable(nullable), std::move(args));
}

ExprPtr BindIfNull(const Function& function, Args args) {
  function.RequireCount(args, 2, 2);
  return BindCoalesce(function, std::move(args));
}

ExprPtr BindIf(const Function& function, Args args) {
  function.RequireCount(args, 3, 3);
  const ExprPtr choice = BindCase(function, std::move(args));
  return MakeTypedCall("CASE", choice->type.Nullable(), choice->args);
}

ExprPtr BindNullIf(const Function& function, Args args) {
  function.RequireCount(args, 2, 2);
  return MakeCall("CASE", {MakeCall("=", args), MakeNull(args[0]->type), args[0]});
}

ExprPtr BindExtreme(const Function& function, Args args) {
  function.RequireCount(args, 1);
  UnifyArguments(function, args);
  return function.Resolve(std::move(args));
}

}  // namespace

void RegisterLogic(Registry& r) {
  r.Section("Logic and conditions");
  r.Add("AND", "a AND b", "FALSE if either is FALSE, else NULL if either is NULL.").BindWith(BindConnective);
  r.Add("OR", "a OR b", "TRUE if either is TRUE, else NULL if either is NULL.").BindWith(BindConnective);
  r.Add("NOT a", "The opposite.").Scalar<&Not>();
  r.Add("IS TRUE", "a IS TRUE", "TRUE only for TRUE.").Scalar<&Is<true, false>>();
  r.Add("IS NOT TRUE", "a IS NOT TRUE", "TRUE for FALSE and NULL.").Scalar<&Is<true, true>>();
  r.Add("IS FALSE", "a IS FALSE", "TRUE only for FALSE.").Scalar<&Is<false, false>>();
  r.Add("IS NOT FALSE", "a IS NOT FALSE", "TRUE for TRUE and NULL.").Scalar<&Is<false, true>>();
  r.Add("CASE WHEN condition THEN a ... [ELSE b] END", "The value of the first branch that holds.").BindWith(BindCase);
  r.Add("IF(condition, a, b)", "`a` if the condition is TRUE, else `b`.").BindWith(BindIf);
  r.Add("COALESCE(a, ...)", "The first value that is not NULL.").BindWith(BindCoalesce);
  r.Add("IFNULL(a, b)", "`b` if `a` is NULL, else `a`.").BindWith(BindIfNull);
  r.Add("NULLIF(a, b)", "NULL if the two are equal, else `a`.").BindWith(BindNullIf);
  r.Add("GREATEST(a, b, ...)", "The greatest value.").BindWith(BindExtreme).Scalar<&Extreme<1>>(FirstArgumentType);
  r.Add("LEAST(a, b, ...)", "The least value.").BindWith(BindExtreme).Scalar<&Extreme<-1>>(FirstArgumentType);
}

}  // namespace millrace::functions
