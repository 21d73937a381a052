#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "functions/aggregate.h"
#include "functions/expr.h"
#include "planner/parser/statement.h"

namespace millrace::functions {
class SharedLibrary;
class UserFunction;
}  // namespace millrace::functions

namespace millrace::planner {

// The one place where the binder looks up a function that a statement calls by name. Names are in capitals, and errors
// have no place.
class Functions {
 public:
  struct Definition {
    std::string name;  // As it was written.
    std::shared_ptr<const functions::UserFunction> function;
    const functions::SharedLibrary* library = nullptr;  // Null unless the function is in one.
  };
  // A session has one set of them, whatever its database.
  std::map<std::pair<std::string, ast::FunctionScope>, Definition> definitions;

  // The expression of one of the call's arguments. Only a user-defined function takes one that has a name.
  const ast::Expr& ValueOf(const ast::Expr& argument, const ast::Expr& call) const;

  // Each of the Bind functions takes the call and its bound arguments.
  ExprPtr BindScalar(const ast::Expr& call, std::vector<ExprPtr> args) const;

  bool IsAggregate(std::string_view name) const;
  AggregateSignature BindAggregate(const ast::Expr& call, std::vector<ExprPtr> args) const;

  // A table function, as an expression whose value is the ARRAY of its rows.
  ExprPtr BindTable(const ast::Expr& call, std::vector<ExprPtr> args) const;

  std::vector<std::string> Names(bool user_defined_only) const;

  struct Summary {
    std::string kind;  // SCALAR, AGGREGATE or TABLE.
    bool is_system = true;
    bool is_temporary = false;
  };
  Summary Describe(const std::string& name) const;

  // The libraries of the functions that were looked up since the last call.
  std::set<const functions::SharedLibrary*> TakeLibrariesUsed() { return std::exchange(libraries_used_, {}); }

 private:
  // Null if the name means no user-defined function.
  const Definition* Find(std::string_view name) const;

  mutable std::set<const functions::SharedLibrary*> libraries_used_;
};

}  // namespace millrace::planner
