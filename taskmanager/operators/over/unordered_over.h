#pragma once

#include <memory>

#include "proto/operators/ordered.pb.h"
#include "taskmanager/operators/operator.h"

namespace millrace {

// OVER for a stream in which any row may come between others, or go.
std::unique_ptr<Operator> MakeUnorderedOver(const pb::OverSpec& spec, const OperatorContext& context);

}  // namespace millrace
