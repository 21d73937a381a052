#pragma once

#include <span>

#include "core/data/change_batch.h"

namespace millrace {

// Checks the invariants of a batch and of its columns, at every depth, and that the columns have the layouts of these
// types. It reads every row, so the engine calls it only when kDebugChecks is on.
void CheckBatch(const ChangeBatch& batch, std::span<const Type> types);

}  // namespace millrace
