#pragma once

#include "connectors/lookup.h"
#include "proto/operators/lookup_join.pb.h"
#include "taskmanager/operators/operator.h"

namespace millrace {

// A lookup join that finds its rows through `reader`.
std::unique_ptr<Operator> MakeLookupJoin(const pb::LookupJoinSpec& spec, const OperatorContext& context,
                                         std::unique_ptr<LookupReader> reader);

}  // namespace millrace
