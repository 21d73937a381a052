#pragma once

#include <memory>

#include "proto/operators/aggregate.pb.h"
#include "taskmanager/operators/factory.h"

namespace millrace {

// The LOCAL phase: it folds a bundle's rows into one partial for each group, so that fewer rows are shuffled.
std::unique_ptr<Operator> MakeLocalAggregate(const pb::GroupAggregateSpec& spec, const OperatorContext& context);

}  // namespace millrace
