#pragma once

#include <string>

#include "core/data/change_batch.h"
#include "core/data/column.h"
#include "core/time/time_zone.h"

namespace millrace {

// A STRING column that holds each value as Flink's tableau prints it, in full. NULL stays NULL.
ColumnPtr Display(const ColumnPtr& values, const Type& type, const TimeZone& zone);

// The start of a row for a message, such as "(1, lamp, NULL)". Instants are in UTC.
std::string DisplayRow(const ChangeBatch& rows, size_t row);

}  // namespace millrace
