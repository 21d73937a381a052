#include "functions/user/user_function.h"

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

UserFunction::UserFunction(const MillraceFunction& abi, std::shared_ptr<const void> owner, std::string key)
    : abi_(abi), owner_(std::move(owner)), key_(std::move(key)) {
  if (!IsComplete(abi)) ThrowInvalid("its MillraceFunction lacks a member that its kind needs");
  arguments_ = ImportType(*abi.arguments);
  result_ = ImportType(*abi.result);
  if (arguments_.kind() != TypeKind::kRow) ThrowInvalid("its arguments are not described as a struct");
  if (abi.kind == MILLRACE_TABLE && result_.kind() != TypeKind::kArray)
    ThrowInvalid("its result is not a list of rows");
}

std::shared_ptr<const UserFunction> UserFunction::Make(const MillraceFunction& abi, std::shared_ptr<const void> owner,
                                                       std::string key) {
  try {
    std::shared_ptr<const UserFunction> function(new UserFunction(abi, std::move(owner), std::move(key)));
    Register(function->key(), function);
    return function;
  } catch (const Error& error) {
    throw error.Within(fmt::format("the function {}", abi.name));
  }
}

std::shared_ptr<const UserFunction> UserFunction::OfCall(std::string_view call_name) {
  const size_t name_size = DisplayName(call_name).size();
  return name_size == call_name.size() ? nullptr : GetUserFunction(call_name.substr(name_size + 1));
}

void UserFunction::CastArguments(std::string_view name, std::vector<ExprPtr>& args) const {
  const std::span<const Field> parameters = arguments_.children();
  const auto fits = [](const ExprPtr& arg, const Field& parameter) { return IsAssignable(arg->type, parameter.type); };
  if (!std::equal(args.begin(), args.end(), parameters.begin(), parameters.end(), fits)) {
    Args wanted;
    for (const Field& parameter : parameters) wanted.push_back(MakeNull(parameter.type));
    RejectArguments(name, fmt::format("{}({})", name, TypeList(wanted)), args);
  }
  for (size_t i = 0; i < args.size(); ++i) args[i] = MakeCast(args[i], parameters[i].type);
}

ExprPtr UserFunction::BindCall(std::string_view name, std::vector<ExprPtr> args) const {
  CastArguments(name, args);
  bool nullable = result_.nullable();
  for (size_t i = 0; i < args.size(); ++i) nullable |= args[i]->type.nullable() && !arguments_.child(i).nullable();
  return MakeTypedCall(fmt::format("{}@{}", name, key_), result_.WithNullable(nullable), std::move(args));
}

AggregateSignature UserFunction::BindAggregate(std::string_view name, std::vector<ExprPtr> args) const {
  CastArguments(name, args);
  return {.name = fmt::format("{}@{}", name, key_),
          .args = std::move(args),
          .result = result_,
          .null_when_empty = false,
          .retraction = (abi_.flags & MILLRACE_RETRACTS) != 0 ? Retraction::kNative : Retraction::kUnsupported,
          .mergeable = abi_.merge != nullptr};
}

}  // namespace millrace::functions
