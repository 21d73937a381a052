#pragma once

#include "core/data/row_encoding.h"
#include "proto/operators/aggregate.pb.h"
#include "taskmanager/operators/operator.h"

namespace millrace {

// The keys of this subtask's groups that have a result even while they have no rows: the one group of an aggregate
// without GROUP BY, and that of each empty grouping set.
EncodedRows KeysOfKeptGroups(const pb::GroupAggregateSpec& spec, const OperatorContext& context);

}  // namespace millrace
