#pragma once

#include "core/data/column.h"
#include "core/time/time_zone.h"

namespace millrace {

// A STRING column that holds each value as Flink's tableau prints it, in full. NULL stays NULL.
ColumnPtr Display(const ColumnPtr& values, const Type& type, const TimeZone& zone);

}  // namespace millrace
