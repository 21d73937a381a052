#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "functions/aggregate.h"
#include "functions/expr.h"

namespace millrace::planner {

// The one place where the binder looks up a function that a statement calls by name. Names are in capitals, and errors
// have no place.
class Functions {
 public:
  ExprPtr BindScalar(std::string_view name, std::vector<ExprPtr> args) const;

  bool IsAggregate(std::string_view name) const;
  AggregateSignature BindAggregate(std::string_view name, std::vector<ExprPtr> args) const;

  // A table function, as an expression whose value is the ARRAY of its rows.
  ExprPtr BindTable(std::string_view name, std::vector<ExprPtr> args) const;

  std::vector<std::string> Names(bool user_defined_only) const;
};

}  // namespace millrace::planner
