#pragma once

#include <vector>

#include "core/data/column.h"
#include "core/time/clock.h"
#include "core/time/datetime.h"

// Reads timestamp columns as milliseconds since 1970, rounded down.
namespace millrace {

// NULL lies before all time.
inline int64_t MillisAt(const Column& times, size_t row) {
  if (times.IsNull(row)) return INT64_MIN;
  return times.layout() == Layout::kInt64 ? FloorDiv(times.Get<int64_t>(row), 1000)
                                          : GetTimestamp(times, row).ToMillis();
}

// The value of a NULL is unspecified.
void ReadMillis(const Column& times, std::vector<int64_t>& millis);
// For an event-time attribute. Throws kData for a NULL.
void ReadEventTimes(const Column& times, std::vector<int64_t>& millis);

}  // namespace millrace
