#pragma once

#include <memory>
#include <string>

#include "functions/user/user_function.h"
#include "include/millrace/abi.h"

namespace millrace::functions {

// A function behind the C ABI, from a shared library or from the program. It has one signature, and so is the target
// of all its calls. Its key is that of the process registry.
class NativeFunction final : public UserFunction,
                             public CallTarget,
                             public std::enable_shared_from_this<NativeFunction> {
 public:
  // Checks the description, and registers the function. `owner` keeps the description alive.
  static std::shared_ptr<const NativeFunction> Make(const MillraceFunction& abi, std::shared_ptr<const void> owner,
                                                    std::string key);

  const MillraceFunction& abi() const { return abi_; }

  FunctionKind kind() const override;
  Resolved Resolve(std::string_view name, std::span<const Argument> args) const override;

  // instance.cc has these. Whatever the function fails with becomes a kData error.
  std::unique_ptr<OpenFunction> Open(std::string_view name) const override;
  std::unique_ptr<AggregateFunction> OpenAggregate(std::string_view name) const override;

 private:
  NativeFunction(const MillraceFunction& abi, std::shared_ptr<const void> owner, std::string key);

  const MillraceFunction& abi_;
  std::shared_ptr<const void> owner_;
};

}  // namespace millrace::functions
