#pragma once

#include <memory>
#include <string>
#include <vector>

#include "functions/hosted/wire.h"
#include "functions/user/user_function.h"
#include "io/code_store.h"

namespace millrace::functions {

// Whom the planner asks about functions in Java and Python.
class FunctionInspector {
 public:
  // Gives the helper's reply, or throws what it has failed with.
  virtual std::string Ask(Language language, Request request, std::string_view question) = 0;

 protected:
  ~FunctionInspector() = default;
};

// A class in Java, or an object in Python. Nothing is asked about it until a statement calls it, so its jar may be
// added after its definition.
class HostedFunction final : public UserFunction {
 public:
  // The inspector must outlive the function. `own_jars` come first on its class path.
  HostedFunction(FunctionInspector& inspector, Language language, std::string symbol, std::vector<CodeFile> own_jars)
      : inspector_(inspector), language_(language), symbol_(std::move(symbol)), own_jars_(std::move(own_jars)) {}

  const std::vector<CodeFile>& own_jars() const { return own_jars_; }

  FunctionKind kind() const override;
  Resolved Resolve(std::string_view name, std::span<const Argument> args) const override;

 private:
  void AppendIdentity(Buffer& question) const;

  FunctionInspector& inspector_;
  Language language_;
  std::string symbol_;
  std::vector<CodeFile> own_jars_;
};

}  // namespace millrace::functions
