#pragma once

#include "proto/operators/basic.pb.h"
#include "taskmanager/operators/factory.h"

namespace millrace {

// For a spec with `events`.
std::unique_ptr<Operator> MakeEventsOperator(const pb::NormalizeSpec& spec, const OperatorContext& context);

}  // namespace millrace
