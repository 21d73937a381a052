#include "planner/catalog/functions.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "core/error_codes.h"
#include "functions/typing.h"
#include "functions/user/user_function.h"

namespace millrace::planner {
namespace {

using functions::FunctionKind;
using functions::UserFunction;

FunctionKind KindOf(const Functions::Definition& user) try {
  return user.function->kind();
} catch (const Error& error) {
  throw error.Within(fmt::format("the function {}", user.name));
}

UserFunction::Resolved ResolveCall(const Functions::Definition& user, const ast::Expr& call,
                                   std::span<const ExprPtr> values) {
  std::vector<UserFunction::Argument> args;
  for (size_t i = 0; i < values.size(); ++i) {
    const bool is_named = i < call.args.size() && call.args[i]->kind == ast::Expr::Kind::kNamedArgument;
    args.push_back({values[i], is_named ? call.args[i]->text : ""});
    if (is_named == args[0].name.empty()) {
      throw Error(Fault::kQuery, fmt::format("a call of {} names only some of its arguments", user.name),
                  "name all of them, or none");
    }
  }
  return user.function->Resolve(user.name, args);
}

ExprPtr BindUserCall(const Functions::Definition& user, const ast::Expr& call, std::span<const ExprPtr> values) {
  auto [target, args] = ResolveCall(user, call, values);
  return target->MakeCall(user.name, std::move(args));
}

}  // namespace

// As in Flink, only a temporary system function hides a built-in one.
const Functions::Definition* Functions::Find(std::string_view name) const {
  const auto found = definitions.lower_bound({std::string(name), ast::FunctionScope::kTemporarySystem});
  if (found == definitions.end() || found->first.first != name) return nullptr;
  if (found->first.second != ast::FunctionScope::kTemporarySystem) {
    if (IsAggregateFunction(name) || std::ranges::binary_search(ScalarFunctionNames(), name)) return nullptr;
  }
  if (found->second.library != nullptr) libraries_used_.insert(found->second.library);
  return &found->second;
}

const ast::Expr& Functions::ValueOf(const ast::Expr& argument, const ast::Expr& call) const {
  const bool is_named = argument.kind == ast::Expr::Kind::kNamedArgument;
  return is_named && Find(call.text) != nullptr ? *argument.args[0] : argument;
}

ExprPtr Functions::BindScalar(const ast::Expr& call, std::vector<ExprPtr> args) const {
  const Definition* const user = Find(call.text);
  if (user == nullptr) return MakeCall(call.text, std::move(args));
  if (KindOf(*user) != FunctionKind::kScalar) {
    throw Error(Fault::kQuery, fmt::format("{} is not a scalar function", user->name),
                IsAggregate(call.text) ? "" : fmt::format("call it in FROM, as LATERAL TABLE({}(...))", user->name));
  }
  return BindUserCall(*user, call, args);
}

bool Functions::IsAggregate(std::string_view name) const {
  const Definition* const user = Find(name);
  return user != nullptr ? KindOf(*user) == FunctionKind::kAggregate : IsAggregateFunction(name);
}

AggregateSignature Functions::BindAggregate(const ast::Expr& call, std::vector<ExprPtr> args) const {
  const Definition* const user = Find(call.text);
  if (user == nullptr) return ResolveAggregate(call.text, std::move(args));
  auto [target, cast_args] = ResolveCall(*user, call, args);
  return target->MakeAggregateCall(user->name, std::move(cast_args));
}

ExprPtr Functions::BindTable(const ast::Expr& call, std::vector<ExprPtr> args) const {
  const Definition* const user = Find(call.text);
  if (user != nullptr && KindOf(*user) == FunctionKind::kTable) return BindUserCall(*user, call, args);
  if (user == nullptr) BindScalar(call, std::move(args));  // For its error, if the name is unknown.
  throw Error(Fault::kQuery, fmt::format("{} is not a table function", call.text), "UNNEST turns an array into rows");
}

Functions::Summary Functions::Describe(const std::string& name) const {
  Summary summary{.kind = IsAggregate(name) ? "AGGREGATE" : "SCALAR"};
  const Definition* const user = Find(name);
  for (const auto& [key, definition] : definitions) {
    if (&definition != user) continue;
    if (KindOf(*user) == FunctionKind::kTable) summary.kind = "TABLE";
    summary.is_system = key.second == ast::FunctionScope::kTemporarySystem;
    summary.is_temporary = key.second != ast::FunctionScope::kPermanent;
    return summary;
  }
  const std::vector<std::string> names = Names(false);
  if (std::binary_search(names.begin(), names.end(), name)) return summary;
  throw Error(Fault::kQuery, fmt::format("unknown function {}", Sample(name)), SuggestName(name, names))
      .About(ErrorCode::kUnknownObject, std::string(name));
}

std::vector<std::string> Functions::Names(bool user_defined_only) const {
  std::vector<std::string> names;
  if (!user_defined_only) {
    names = ScalarFunctionNames();
    for (std::string& name : AggregateFunctionNames()) names.push_back(std::move(name));
  }
  for (const auto& [key, definition] : definitions) names.push_back(definition.name);
  std::sort(names.begin(), names.end());
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

}  // namespace millrace::planner
