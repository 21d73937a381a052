#pragma once

#include <deque>
#include <initializer_list>
#include <span>
#include <string_view>
#include <vector>

#include "functions/expr.h"
#include "functions/kernel/adapter.h"

namespace millrace::functions {

using Args = std::vector<ExprPtr>;

// The type of a result, from the arguments after their casts. Whether it is nullable is settled elsewhere.
using ResultRule = Type (*)(const Args& args);
Type FirstArgumentType(const Args& args);
Type BytesType(const Args& args);

// When a value may change though the arguments do not.
enum class Volatility : uint8_t {
  kNever,
  kClock,  // With the time. In batch mode it is fixed when the query starts.
  kEachCall,
};

// A scalar function: its manual entry, its typing and its kernels. It refers to string literals, and copies none.
class Function {
 public:
  // Takes over the typing of a call. It ends in Resolve or MakeCall, or builds another expression altogether.
  using Binder = ExprPtr (*)(const Function& function, Args args);

  Function(std::string_view section, std::string_view name, std::string_view usage, std::string_view description);

  // For the registry's lines.
  template <auto Implementation>
  Function& Scalar(ResultRule result = nullptr) {
    using A = Adapter<Implementation>;
    return AddOverload({A::kParameters, A::kResult, result, A::kMayGiveNull, &A::Run});
  }
  Function& BindWith(Binder binder);
  Function& Vectorised(Kernel kernel);  // One kernel for whatever the binder lets through.
  Function& Also(std::string_view alias);
  Function& Varies(Volatility volatility);
  // Flink's word on whether the result type is nullable, where the C++ signature would say otherwise.
  Function& AlwaysNullable();
  Function& NullableAsArguments();

  std::string_view section() const { return section_; }
  std::string_view name() const { return name_; }
  std::string_view usage() const { return usage_; }
  std::string_view description() const { return description_; }
  std::span<const std::string_view> aliases() const { return aliases_; }
  Volatility volatility() const { return volatility_; }

  ExprPtr Bind(Args args) const;
  // Picks the overload that needs the least casting.
  ExprPtr Resolve(Args args) const;
  // A call of this function, nullable if an argument is.
  ExprPtr MakeCall(const Type& type, Args args) const;
  [[noreturn]] void Reject(const Args& args, std::string hint = {}) const;
  void RequireCount(const Args& args, size_t least, size_t most = SIZE_MAX) const;

  // For a call that this function has typed.
  Kernel KernelFor(const Expr& call) const;

 private:
  enum class Nullability : uint8_t { kFromSignature, kAlways, kAsArguments };
  struct Overload {
    std::span<const Parameter> parameters;
    TypeKind result_kind;
    ResultRule result;
    bool may_give_null;
    Kernel kernel;
  };

  Function& AddOverload(const Overload& overload);
  const Overload* BestOverload(const Args& args) const;

  std::string_view section_;
  std::string_view name_;
  std::string_view usage_;
  std::string_view description_;
  std::vector<std::string_view> aliases_;
  std::vector<Overload> overloads_;
  Binder binder_ = nullptr;
  Kernel kernel_ = nullptr;
  Volatility volatility_ = Volatility::kNever;
  Nullability nullability_ = Nullability::kFromSignature;
};

class Registry {
 public:
  static const Registry& BuiltIn();

  // The heading in the manual for the functions that follow.
  void Section(std::string_view title) { section_ = title; }
  // The name is the usage's first word.
  Function& Add(std::string_view usage, std::string_view description);
  Function& Add(std::string_view name, std::string_view usage, std::string_view description);

  const Function* Find(std::string_view name) const;
  const std::deque<Function>& functions() const { return functions_; }

 private:
  Registry();

  std::string_view section_;
  std::deque<Function> functions_;
  std::vector<std::pair<std::string_view, const Function*>> by_name_;  // Sorted.
};

}  // namespace millrace::functions
