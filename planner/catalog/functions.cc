#include "planner/catalog/functions.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/error.h"
#include "functions/typing.h"

namespace millrace::planner {

ExprPtr Functions::BindScalar(std::string_view name, std::vector<ExprPtr> args) const {
  return MakeCall(name, std::move(args));
}

bool Functions::IsAggregate(std::string_view name) const { return IsAggregateFunction(name); }

AggregateSignature Functions::BindAggregate(std::string_view name, std::vector<ExprPtr> args) const {
  return ResolveAggregate(name, std::move(args));
}

ExprPtr Functions::BindTable(std::string_view name, std::vector<ExprPtr> args) const {
  BindScalar(name, std::move(args));  // For its error, if the name is unknown.
  throw Error(Fault::kQuery, fmt::format("{} is not a table function", name), "UNNEST turns an array into rows");
}

std::vector<std::string> Functions::Names(bool user_defined_only) const {
  if (user_defined_only) return {};
  std::vector<std::string> names = ScalarFunctionNames();
  for (std::string& name : AggregateFunctionNames()) names.push_back(std::move(name));
  std::sort(names.begin(), names.end());
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

}  // namespace millrace::planner
