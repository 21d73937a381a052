#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "functions/aggregate.h"
#include "functions/kernel/call.h"

// Users' functions, whether in C++, Java or Python. A UserFunction is what CREATE FUNCTION defines. The binder resolves
// each call of it to a CallTarget, which a task finds again by the call's name and opens.
namespace millrace::functions {

// The numbers travel to and from helper processes.
enum class FunctionKind : uint8_t { kScalar = 0, kTable = 1, kAggregate = 2 };

// An open scalar or table function. Used by one thread. Its errors name the function.
class OpenFunction {
 public:
  virtual ~OpenFunction() = default;
  // Appends one value for each row. That of a table function is the ARRAY of its rows.
  virtual void Evaluate(std::span<const ColumnPtr> args, size_t rows, Column& out) = 0;
};

// A function for arguments of certain types. Immutable. In expressions and aggregate calls it goes by NAME@KEY: its
// name in SQL, and the key by which any process finds it.
class CallTarget {
 public:
  struct Signature {
    std::string key;
    Type arguments;  // A ROW. A row with NULL for a field that is NOT NULL does not reach the function.
    Type result;
    bool is_deterministic = true;
    bool retracts = false;
    bool merges = false;
    std::string accumulator;  // Its type in words, if that is known. Saved state fits only the same type.
  };

  // Null if the name is that of a built-in function.
  static std::shared_ptr<const CallTarget> OfCall(std::string_view call_name);
  // Signature::accumulator, or "" for any other function. It needs none of the function's code.
  static std::string AccumulatorOfCall(std::string_view call_name);

  virtual ~CallTarget() = default;

  const Signature& signature() const { return signature_; }
  // Both take arguments that have been cast to the signature's.
  ExprPtr MakeCall(std::string_view name, std::vector<ExprPtr> args) const;
  AggregateSignature MakeAggregateCall(std::string_view name, std::vector<ExprPtr> args) const;

  // The target must outlive the result.
  virtual std::unique_ptr<OpenFunction> Open(std::string_view name) const = 0;
  // The result holds what it needs.
  virtual std::unique_ptr<AggregateFunction> OpenAggregate(std::string_view name) const = 0;

 protected:
  Signature signature_;
};

class UserFunction {
 public:
  struct Argument {
    ExprPtr value;
    std::string name;  // In capitals, if the call has named it.
  };
  struct Resolved {
    std::shared_ptr<const CallTarget> target;
    std::vector<ExprPtr> args;  // In the order and of the types that the target takes.
  };

  virtual ~UserFunction() = default;

  virtual FunctionKind kind() const = 0;
  // Throws kQuery if the arguments do not fit.
  virtual Resolved Resolve(std::string_view name, std::span<const Argument> args) const = 0;
};

// The kernel of a scalar or table function, and what it expects in the first slot of its state.
ColumnPtr CallUserFunction(const Call& call);
std::shared_ptr<void> OpenUserFunction(std::string_view call_name);

}  // namespace millrace::functions
