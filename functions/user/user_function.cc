#include "functions/user/user_function.h"

#include <fmt/format.h>

#include "functions/hosted/hosted_call.h"
#include "functions/user/native_function.h"
#include "functions/user/process_registry.h"

namespace millrace::functions {
namespace {

struct OpenCall {
  std::shared_ptr<const CallTarget> target;
  std::unique_ptr<OpenFunction> function;
};

std::string_view KeyOfCall(std::string_view call_name) {
  return call_name.substr(std::min(DisplayName(call_name).size() + 1, call_name.size()));
}

}  // namespace

std::shared_ptr<const CallTarget> CallTarget::OfCall(std::string_view call_name) {
  const std::string_view key = KeyOfCall(call_name);
  if (key.empty()) return nullptr;
  if (HostedCall::IsKey(key)) return HostedCall::OfKey(key);
  return GetNativeFunction(key);
}

std::string CallTarget::AccumulatorOfCall(std::string_view call_name) {
  return HostedCall::IsKey(KeyOfCall(call_name)) ? OfCall(call_name)->signature().accumulator : "";
}

ExprPtr CallTarget::MakeCall(std::string_view name, std::vector<ExprPtr> args) const {
  bool nullable = signature_.result.nullable();
  for (size_t i = 0; i < args.size(); ++i) {
    nullable |= args[i]->type.nullable() && !signature_.arguments.child(i).nullable();
  }
  return MakeTypedCall(fmt::format("{}@{}", name, signature_.key), signature_.result.WithNullable(nullable),
                       std::move(args));
}

AggregateSignature CallTarget::MakeAggregateCall(std::string_view name, std::vector<ExprPtr> args) const {
  return {.name = fmt::format("{}@{}", name, signature_.key),
          .args = std::move(args),
          .result = signature_.result,
          .null_when_empty = false,
          .retraction = signature_.retracts ? Retraction::kNative : Retraction::kUnsupported,
          .mergeable = signature_.merges};
}

std::shared_ptr<void> OpenUserFunction(std::string_view call_name) {
  const auto call = std::make_shared<OpenCall>(OpenCall{CallTarget::OfCall(call_name)});
  call->function = call->target->Open(DisplayName(call_name));
  return call;
}

// The function sees only the rows that reach it.
ColumnPtr CallUserFunction(const Call& call) {
  const auto& [target, function] = *static_cast<const OpenCall*>(call.state[0].get());
  RowSet wanted = call.wanted;
  for (size_t i = 0; i < call.args.size(); ++i) {
    if (!target->signature().arguments.child(i).nullable()) wanted.RemoveNulls(*call.args[i].column);
  }
  if (wanted.empty()) return ConstantNull(call.type);
  std::vector<uint32_t> rows;
  std::vector<uint32_t> places(call.rows, kNoRow);
  for (const size_t row : wanted) {
    places[row] = static_cast<uint32_t>(rows.size());
    rows.push_back(static_cast<uint32_t>(row));
  }
  const bool all = rows.size() == call.rows;
  std::vector<ColumnPtr> args;
  for (const Operand& arg : call.args) {
    args.push_back(all || arg.row_mask() == 0 ? Expand(arg.column, rows.size()) : Gather(*arg.column, rows));
  }

  Column out(call.type);
  function->Evaluate(args, rows.size(), out);
  return all ? Share(std::move(out)) : Gather(out, places);
}

}  // namespace millrace::functions
