#pragma once

#include <memory>
#include <string>

#include "functions/aggregate.h"
#include "include/millrace/abi.h"

namespace millrace::functions {

// A function behind the C ABI, from a shared library or from the program. Immutable.
//
// In expressions and aggregate calls it goes by NAME@KEY: its name in SQL, and its key in the process registry.
class UserFunction {
 public:
  // Checks the description, and registers the function. `owner` keeps the description alive.
  static std::shared_ptr<const UserFunction> Make(const MillraceFunction& abi, std::shared_ptr<const void> owner,
                                                  std::string key);
  // Null if the name is that of a built-in function.
  static std::shared_ptr<const UserFunction> OfCall(std::string_view call_name);

  const MillraceFunction& abi() const { return abi_; }
  const std::string& key() const { return key_; }
  const Type& arguments() const { return arguments_; }  // A ROW.
  const Type& result() const { return result_; }

  // For a scalar function, or for a table function, whose value is the ARRAY of its rows.
  ExprPtr BindCall(std::string_view name, std::vector<ExprPtr> args) const;
  AggregateSignature BindAggregate(std::string_view name, std::vector<ExprPtr> args) const;

 private:
  UserFunction(const MillraceFunction& abi, std::shared_ptr<const void> owner, std::string key);
  void CastArguments(std::string_view name, std::vector<ExprPtr>& args) const;

  const MillraceFunction& abi_;
  std::shared_ptr<const void> owner_;
  std::string key_;
  Type arguments_;
  Type result_;
};

}  // namespace millrace::functions
