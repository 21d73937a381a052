#include "taskmanager/operators/window/window_clock.h"

#include "core/time/datetime.h"

namespace millrace {

int64_t WindowClock::Reading(int64_t event_time) const {
  return zone_.ToLocal(FloorDiv(event_time, 1000)) * 1000 + FloorMod(event_time, 1000);
}

int64_t WindowClock::LocalDeadline(int64_t end) const {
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

}  // namespace millrace
