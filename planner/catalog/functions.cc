#include "planner/catalog/functions.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "core/error_codes.h"
#include "functions/typing.h"
#include "functions/user/user_function.h"

namespace millrace::planner {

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

ExprPtr Functions::BindScalar(std::string_view name, std::vector<ExprPtr> args) const {
  const Definition* const user = Find(name);
  if (user == nullptr) return MakeCall(name, std::move(args));
  if (user->function->abi().kind != MILLRACE_SCALAR) {
    throw Error(Fault::kQuery, fmt::format("{} is not a scalar function", user->name),
                IsAggregate(name) ? "" : fmt::format("call it in FROM, as LATERAL TABLE({}(...))", user->name));
  }
  return user->function->BindCall(user->name, std::move(args));
}

bool Functions::IsAggregate(std::string_view name) const {
  const Definition* const user = Find(name);
  return user != nullptr ? user->function->abi().kind == MILLRACE_AGGREGATE : IsAggregateFunction(name);
}

AggregateSignature Functions::BindAggregate(std::string_view name, std::vector<ExprPtr> args) const {
  const Definition* const user = Find(name);
  return user != nullptr ? user->function->BindAggregate(user->name, std::move(args))
                         : ResolveAggregate(name, std::move(args));
}

ExprPtr Functions::BindTable(std::string_view name, std::vector<ExprPtr> args) const {
  const Definition* const user = Find(name);
  if (user != nullptr && user->function->abi().kind == MILLRACE_TABLE)
    return user->function->BindCall(user->name, std::move(args));
  if (user == nullptr) BindScalar(name, std::move(args));  // For its error, if the name is unknown.
  throw Error(Fault::kQuery, fmt::format("{} is not a table function", name), "UNNEST turns an array into rows");
}

Functions::Summary Functions::Describe(const std::string& name) const {
  Summary summary{.kind = IsAggregate(name) ? "AGGREGATE" : "SCALAR"};
  const Definition* const user = Find(name);
  for (const auto& [key, definition] : definitions) {
    if (&definition != user) continue;
    if (user->function->abi().kind == MILLRACE_TABLE) summary.kind = "TABLE";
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
