#pragma once

#include <memory>

#include "functions/aggregate.h"
#include "state/tables/table.h"

namespace millrace {

// MIN or MAX over input that retracts. The table has a row for each distinct value of a group, best first, with how
// many live rows hold it, so a retracted extreme is replaced by one short scan. The accumulators must lie in entries
// of the same store.
std::unique_ptr<AggregateFunction> MakeRetractingExtreme(Retraction kind, const Type& type, KeyedStore& store,
                                                         TableSpec candidates);

}  // namespace millrace
