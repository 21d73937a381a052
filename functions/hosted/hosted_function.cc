#include "functions/hosted/hosted_function.h"

#include <fmt/format.h>

#include "core/check.h"
#include "functions/hosted/hosted_call.h"
#include "functions/typing.h"

namespace millrace::functions {

void HostedFunction::AppendIdentity(Buffer& question) const {
  question.AppendSized(symbol_);
  question.AppendVarint(own_jars_.size());
  for (const CodeFile& jar : own_jars_) question.AppendSized(jar.content->digest());
}

FunctionKind HostedFunction::kind() const {
  Buffer question;
  AppendIdentity(question);
  const std::string answer = inspector_.Ask(language_, Request::kDescribe, question.view());
  return ByteReader(answer).ReadFixed<FunctionKind>();
}

UserFunction::Resolved HostedFunction::Resolve(std::string_view name, std::span<const Argument> args) const {
  Buffer question;
  AppendIdentity(question);
  question.AppendSized(name);
  question.AppendVarint(args.size());
  for (const auto& [value, argument_name] : args) {
    if (value->type.HoldsVariant() || value->type.HoldsBitmap()) {
      throw Error(Fault::kUnsupported,
                  fmt::format("a function in {} cannot take {}", NameOf(language_), value->type.Nullable().ToString()),
                  "pass it as a STRING or as BYTES");
    }
    question.AppendSized(argument_name);
    AppendWireType(value->type, question);
    // A function's own type inference may read the values of literals.
    const bool is_literal = value->kind == Expr::Kind::kLiteral;
    question.AppendFixed(is_literal);
    if (is_literal) value->literal->Serialize(question);
  }
  const auto call = std::make_shared<const HostedCall>(language_, question.view(),
                                                       inspector_.Ask(language_, Request::kResolve, question.view()));
  Resolved resolved{call};
  for (const std::optional<size_t> place : call->places()) {
    CHECK(!place || *place < args.size(), "a helper has named an argument that the call lacks");
    const Type& parameter = call->signature().arguments.child(resolved.args.size());
    resolved.args.push_back(place ? MakeCast(args[*place].value, parameter) : MakeNull(parameter));
  }
  return resolved;
}

}  // namespace millrace::functions
