#include "functions/registry.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "functions/binding.h"
#include "functions/scalars/scalars.h"
#include "functions/typing.h"

namespace millrace::functions {
namespace {

constexpr int kNoConversion = 1 << 20;

// The parameter that takes an argument, or null if there are too many.
const Parameter* ParameterAt(std::span<const Parameter> parameters, size_t index) {
  for (size_t i = 0; parameters[i].count != Parameter::Count::kNone; ++i) {
    if (i == index || parameters[i].count == Parameter::Count::kMany) return &parameters[i];
  }
  return nullptr;
}

// 0 if the parameter takes the type as it is.
int ConversionCost(const Type& from, TypeKind to) {
  using enum TypeKind;
  if (to == kNull || from.kind() == to) return 0;
  if ((to == kVarchar && from.IsString()) || (to == kVarbinary && from.IsBinary())) return 0;
  if (to == kMap && from.kind() == kMultiset) return 0;
  if (from.kind() == kNull) return to == kArray || to == kMap ? kNoConversion : 1;
  if (from.IsInteger() && Type(to).IsInteger()) return from.kind() < to ? 1 : 3;
  if (from.IsNumeric() && to == kDouble) return 2;
  return kNoConversion;
}

int ConversionCost(const Args& args, std::span<const Parameter> parameters) {
  if (args.size() < parameters.size() && parameters[args.size()].count != Parameter::Count::kNone) return kNoConversion;
  int total = 0;
  for (size_t i = 0; i < args.size() && total < kNoConversion; ++i) {
    const Parameter* parameter = ParameterAt(parameters, i);
    total += parameter ? ConversionCost(args[i]->type, parameter->kind) : kNoConversion;
  }
  return total;
}

Type DefaultType(TypeKind kind) {
  const Type type(kind);
  if (type.HasLength()) return Type(kind, Type::kMaxLength);
  if (type.IsTimestamp()) return Type(kind, 3);
  return kind == TypeKind::kDecimal ? Type::Decimal(10, 0) : type;
}

}  // namespace

Type FirstArgumentType(const Args& args) { return args[0]->type; }
Type BytesType(const Args&) { return Type::Bytes(); }

Function::Function(std::string_view section, std::string_view name, std::string_view usage,
                   std::string_view description)
    : section_(section), name_(name), usage_(usage), description_(description) {}

Function& Function::AddOverload(const Overload& overload) {
  overloads_.push_back(overload);
  return *this;
}

Function& Function::BindWith(Binder binder) {
  binder_ = binder;
  return *this;
}

Function& Function::Vectorised(Kernel kernel) {
  kernel_ = kernel;
  return *this;
}

Function& Function::Also(std::string_view alias) {
  aliases_.push_back(alias);
  return *this;
}

Function& Function::Varies(Volatility volatility) {
  volatility_ = volatility;
  return *this;
}

Function& Function::AlwaysNullable() {
  nullability_ = Nullability::kAlways;
  return *this;
}

Function& Function::NullableAsArguments() {
  nullability_ = Nullability::kAsArguments;
  return *this;
}

ExprPtr Function::Bind(Args args) const { return binder_ ? binder_(*this, std::move(args)) : Resolve(std::move(args)); }

const Function::Overload* Function::BestOverload(const Args& args) const {
  const Overload* best = nullptr;
  int least = kNoConversion;
  for (const Overload& overload : overloads_) {
    if (const int cost = ConversionCost(args, overload.parameters); cost < least) {
      best = &overload;
      least = cost;
    }
  }
  return best;
}

ExprPtr Function::Resolve(Args args) const {
  const Overload* overload = BestOverload(args);
  if (overload == nullptr) Reject(args);
  bool nullable = overload->may_give_null;
  for (size_t i = 0; i < args.size(); ++i) {
    const Parameter& parameter = *ParameterAt(overload->parameters, i);
    if (ConversionCost(args[i]->type, parameter.kind) > 0) args[i] = MakeCast(args[i], DefaultType(parameter.kind));
    nullable |= args[i]->type.nullable() && !parameter.takes_null;
  }
  if (nullability_ != Nullability::kFromSignature) nullable = nullability_ == Nullability::kAlways || AnyNullable(args);
  const Type type = overload->result ? overload->result(args) : DefaultType(overload->result_kind);
  return MakeTypedCall(name_, type.WithNullable(nullable), std::move(args));
}

ExprPtr Function::MakeCall(const Type& type, Args args) const {
  const bool nullable = nullability_ == Nullability::kAlways || AnyNullable(args);
  return MakeTypedCall(name_, type.WithNullable(nullable), std::move(args));
}

void Function::Reject(const Args& args, std::string hint) const {
  RejectArguments(name_, usage_, args, std::move(hint));
}

void Function::RequireCount(const Args& args, size_t least, size_t most) const {
  if (args.size() < least || args.size() > most) Reject(args);
}

Kernel Function::KernelFor(const Expr& call) const {
  if (kernel_ != nullptr) return kernel_;
  const Overload* overload = BestOverload(call.args);
  if (overload == nullptr || ConversionCost(call.args, overload->parameters) > 0) {
    throw Error(Fault::kInternal, fmt::format("{} has no kernel for ({})", name_, TypeList(call.args)));
  }
  return overload->kernel;
}

Registry::Registry() {
  RegisterScalars(*this);
  for (const Function& function : functions_) {
    by_name_.emplace_back(function.name(), &function);
    for (const std::string_view alias : function.aliases()) by_name_.emplace_back(alias, &function);
  }
  std::sort(by_name_.begin(), by_name_.end(), [](const auto& a, const auto& b) { return a.first < b.first; });
}

const Registry& Registry::BuiltIn() {
  static const Registry* const registry = new Registry();
  return *registry;
}

Function& Registry::Add(std::string_view usage, std::string_view description) {
  return Add(usage.substr(0, usage.find_first_of("([ ")), usage, description);
}

Function& Registry::Add(std::string_view name, std::string_view usage, std::string_view description) {
  return functions_.emplace_back(section_, name, usage, description);
}

const Function* Registry::Find(std::string_view name) const {
  const auto found =
      std::partition_point(by_name_.begin(), by_name_.end(), [&](const auto& e) { return e.first < name; });
  return found != by_name_.end() && found->first == name ? found->second : nullptr;
}

}  // namespace millrace::functions
