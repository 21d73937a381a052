#pragma once

#include "core/time/clock.h"
#include "core/time/time_zone.h"

namespace millrace {

// Relates event time to the clock on which the bounds of windows are read. For a TIMESTAMP_LTZ that is the session's,
// on which an hour may be skipped or repeated. All times are milliseconds since 1970.
class WindowClock {
 public:
  WindowClock(bool local, const TimeZone& zone) : zone_(local ? zone : TimeZone()) {}

  bool IsUtc() const { return zone_.IsUtc(); }
  int64_t Reading(int64_t event_time) const;
  // The last event time at which the clock reads less than `end`. The window closes when the watermark reaches it.
  int64_t Deadline(int64_t end) const { return IsUtc() ? end - 1 : LocalDeadline(end); }

 private:
  int64_t LocalDeadline(int64_t end) const;

  TimeZone zone_;
};

}  // namespace millrace
