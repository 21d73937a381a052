#include "planner/binder/table_arguments.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "planner/binder/binder.h"
#include "planner/diagnostics.h"

namespace millrace::planner {

std::vector<const ast::Expr*> ArrangeArguments(const ast::Expr& call, std::span<const std::string_view> parameters,
                                               size_t required) {
  const std::string usage = fmt::format("the form is {}({})", call.text, fmt::join(parameters, ", "));
  std::vector<const ast::Expr*> args(parameters.size());
  for (size_t i = 0; i < call.args.size(); ++i) {
    const ast::Expr& arg = *call.args[i];
    const bool named = arg.kind == ast::Expr::Kind::kNamedArgument;
    const size_t place = named ? std::ranges::find(parameters, arg.text) - parameters.begin() : i;
    if (place >= args.size() || args[place] != nullptr) {
      Reject(arg.span, call.text + " has no place for this argument", usage);
    }
    args[place] = named ? arg.args[0].get() : &arg;
  }
  for (size_t i = 0; i < required; ++i) {
    if (args[i] == nullptr) Reject(call.span, fmt::format("{} lacks its {}", call.text, parameters[i]), usage);
  }
  return args;
}

NodePtr BindTableArgument(const ast::Expr& argument, const ast::Expr& call, const Environment& env) {
  if (argument.kind != ast::Expr::Kind::kTableArgument) {
    Reject(argument.span, "expected a table", "write TABLE and its name");
  }
  return Uncorrelated(BindQuery(*argument.query, env, QueryUse::kTable), call.span, call.text);
}

}  // namespace millrace::planner
