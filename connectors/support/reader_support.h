#pragma once

#include "connectors/table.h"
#include "core/data/change_batch.h"
#include "core/time/clock.h"

namespace millrace::connectors {

// No rows, in the columns that the scan reads.
ChangeBatch EmptyBatch(const TableScan& scan);

// Sleeps. For a reader that has no event to wait on.
void Pause(Millis duration);

// The column that has the name of `wanted`, with only those fields of a ROW that it has, at any depth.
ColumnPtr SelectColumn(std::span<const ColumnPtr> columns, std::span<const Field> fields, const Field& wanted);

}  // namespace millrace::connectors
