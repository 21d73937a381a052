#include "functions/user/native_function.h"

#include <fmt/format.h>

#include "core/error.h"
#include "functions/binding.h"
#include "functions/user/arrow_bridge.h"
#include "functions/user/process_registry.h"

namespace millrace::functions {
namespace {

bool IsComplete(const MillraceFunction& abi) {
  if (!abi.arguments || !abi.result || !abi.open || !abi.close) return false;
  if (abi.kind == MILLRACE_SCALAR || abi.kind == MILLRACE_TABLE) return abi.evaluate != nullptr;
  return abi.kind == MILLRACE_AGGREGATE && abi.create && abi.destroy && abi.memory_bytes && abi.update && abi.results &&
         abi.save && abi.load;
}

}  // namespace

NativeFunction::NativeFunction(const MillraceFunction& abi, std::shared_ptr<const void> owner, std::string key)
    : abi_(abi), owner_(std::move(owner)) {
  if (!IsComplete(abi)) ThrowInvalid("its MillraceFunction lacks a member that its kind needs");
  signature_ = {.key = std::move(key),
                .arguments = ImportType(*abi.arguments),
                .result = ImportType(*abi.result),
                .is_deterministic = (abi.flags & MILLRACE_NONDETERMINISTIC) == 0,
                .retracts = (abi.flags & MILLRACE_RETRACTS) != 0,
                .merges = abi.merge != nullptr};
  if (signature_.arguments.kind() != TypeKind::kRow) ThrowInvalid("its arguments are not described as a struct");
  if (abi.kind == MILLRACE_TABLE && signature_.result.kind() != TypeKind::kArray)
    ThrowInvalid("its result is not a list of rows");
}

std::shared_ptr<const NativeFunction> NativeFunction::Make(const MillraceFunction& abi,
                                                           std::shared_ptr<const void> owner, std::string key) {
  try {
    std::shared_ptr<const NativeFunction> function(new NativeFunction(abi, std::move(owner), std::move(key)));
    Register(function->signature().key, function);
    return function;
  } catch (const Error& error) {
    throw error.Within(fmt::format("the function {}", abi.name));
  }
}

FunctionKind NativeFunction::kind() const {
  if (abi_.kind == MILLRACE_AGGREGATE) return FunctionKind::kAggregate;
  return abi_.kind == MILLRACE_TABLE ? FunctionKind::kTable : FunctionKind::kScalar;
}

UserFunction::Resolved NativeFunction::Resolve(std::string_view name, std::span<const Argument> args) const {
  Args values;
  for (const Argument& arg : args) {
    if (!arg.name.empty()) ThrowInvalid("a function in C++ takes no named argument", "give the arguments in order");
    values.push_back(arg.value);
  }
  const std::span<const Field> parameters = signature_.arguments.children();
  const auto fits = [](const ExprPtr& arg, const Field& parameter) { return IsAssignable(arg->type, parameter.type); };
  if (!std::ranges::equal(values, parameters, fits)) {
    Args wanted;
    for (const Field& parameter : parameters) wanted.push_back(MakeNull(parameter.type));
    RejectArguments(name, fmt::format("{}({})", name, TypeList(wanted)), values);
  }
  for (size_t i = 0; i < values.size(); ++i) values[i] = MakeCast(values[i], parameters[i].type);
  return {shared_from_this(), std::move(values)};
}

}  // namespace millrace::functions
