#pragma once

#include "connectors/table.h"
#include "core/data/change_batch.h"
#include "core/time/clock.h"

namespace millrace::connectors {

// No rows, in the columns that the scan reads.
ChangeBatch EmptyBatch(const TableScan& scan);

// Sleeps. For a reader that has no event to wait on.
void Pause(Millis duration);

}  // namespace millrace::connectors
