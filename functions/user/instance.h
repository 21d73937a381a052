#pragma once

#include "functions/kernel/call.h"
#include "functions/user/user_function.h"

// Runs user-defined functions. Whatever one fails with becomes a kData error that names it.
namespace millrace::functions {

// The kernel of a scalar or table function, and what it expects in the first slot of its state.
ColumnPtr CallUserFunction(const Call& call);
std::shared_ptr<void> OpenUserFunction(std::string_view call_name);

std::unique_ptr<AggregateFunction> MakeUserAggregate(std::string_view call_name);

}  // namespace millrace::functions
