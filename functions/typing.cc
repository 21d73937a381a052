#include "functions/typing.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/error.h"
#include "core/error_codes.h"
#include "functions/aggregate.h"
#include "functions/registry.h"
#include "functions/user/user_function.h"

namespace millrace {
namespace {

using functions::Function;
using functions::Registry;

// Flink's functions that have no counterpart here.
constexpr std::string_view kMissing[] = {"ML_EVALUATE", "ML_PREDICT", "VECTOR_SEARCH"};

[[noreturn]] void RejectName(std::string_view name) {
  if (std::find(std::begin(kMissing), std::end(kMissing), name) != std::end(kMissing)) {
    throw Error(Fault::kUnsupported, fmt::format("the function {} is not supported", name));
  }
  std::vector<std::string> names = ScalarFunctionNames();
  for (std::string& aggregate : AggregateFunctionNames()) names.push_back(std::move(aggregate));
  throw Error(Fault::kQuery, fmt::format("unknown function {}", Sample(name)), SuggestName(name, names))
      .About(ErrorCode::kUnknownObject, std::string(name));
}

bool IsDeterministicPart(const Expr& expr, std::set<const Expr*>& seen) {
  if (expr.kind == Expr::Kind::kCall) {
    const Function* function = Registry::BuiltIn().Find(expr.function);
    if (function != nullptr && function->volatility() != functions::Volatility::kNever) return false;
    const auto user_function = functions::CallTarget::OfCall(expr.function);
    if (user_function && !user_function->signature().is_deterministic) return false;
  }
  return std::all_of(expr.args.begin(), expr.args.end(), [&](const ExprPtr& arg) {
    return !seen.insert(arg.get()).second || IsDeterministicPart(*arg, seen);
  });
}

}  // namespace

ExprPtr MakeCall(std::string_view name, std::vector<ExprPtr> args) {
  const Function* function = Registry::BuiltIn().Find(name);
  if (function == nullptr) RejectName(name);
  return function->Bind(std::move(args));
}

bool IsDeterministic(const Expr& expr) {
  std::set<const Expr*> seen;
  return IsDeterministicPart(expr, seen);
}

std::vector<std::string> ScalarFunctionNames() {
  std::vector<std::string> names;
  for (const Function& function : Registry::BuiltIn().functions()) {
    const std::string_view name = function.name();
    const bool is_syntax = name[0] < 'A' || name[0] > 'Z' || name.find(' ') != std::string_view::npos;
    if (!is_syntax) names.emplace_back(name);
    for (const std::string_view alias : function.aliases()) names.emplace_back(alias);
  }
  std::sort(names.begin(), names.end());
  return names;
}

}  // namespace millrace
