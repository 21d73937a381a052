#include "taskmanager/operators/window/window_clock.h"

#include "core/datetime.h"
#include "core/error.h"

namespace millrace {

int64_t WindowClock::Reading(int64_t event_time) const {
  return zone_.ToLocal(FloorDiv(event_time, 1000)) * 1000 + FloorMod(event_time, 1000);
}

Watermark WindowClock::LocalDeadline(int64_t end) const {
  const int64_t second = FloorDiv(end - 1, 1000);
  int64_t instant = zone_.ToUtc(second);
  if (zone_.ToLocal(instant) != second) {
    // The clock skips this second, so the window closes as it jumps.
    int64_t before = instant - (zone_.ToLocal(instant) - second);
    while (instant - before > 1) {
      const int64_t middle = before + (instant - before) / 2;
      (zone_.ToLocal(middle) < second ? before : instant) = middle;
    }
    return instant * 1000 - 1;
  }
  const int64_t next_day = instant + kSecondsPerDay;
  const int64_t repeated = second - (zone_.ToLocal(next_day) - next_day);
  if (repeated > instant && zone_.ToLocal(repeated) == second) instant = repeated;
  return instant * 1000 + FloorMod(end - 1, 1000);
}

void ReadMillis(const Column& times, std::vector<int64_t>& millis) {
  millis.resize(times.size());
  if (times.layout() == Layout::kInt64) {
    const auto* micros = times.values<int64_t>();
    for (size_t row = 0; row < millis.size(); ++row) millis[row] = FloorDiv(micros[row], 1000);
  } else {
    for (size_t row = 0; row < millis.size(); ++row) millis[row] = GetTimestamp(times, row).ToMillis();
  }
}

void ReadEventTimes(const Column& times, std::vector<int64_t>& millis) {
  for (size_t row = 0; times.MayHaveNulls() && row < times.size(); ++row) {
    if (!times.IsNull(row)) continue;
    throw Error(Fault::kData, "the event time of a row is NULL",
                "filter such rows out with WHERE ... IS NOT NULL, or give them a time with COALESCE");
  }
  ReadMillis(times, millis);
}

}  // namespace millrace
