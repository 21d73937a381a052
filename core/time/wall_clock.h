#pragma once

#include "core/time/clock.h"

namespace millrace {

// The processing time of operators and their state: timers, bundles and TTLs. Tests bring a clock of their own, which
// they move by hand. Safe from any thread.
class WallClock {
 public:
  virtual WallTime Now() const = 0;

 protected:
  ~WallClock() = default;
};

// The machine's.
const WallClock& SystemClock();

}  // namespace millrace
