#include "core/time/wall_clock.h"

namespace millrace {

const WallClock& SystemClock() {
  struct Machine final : WallClock {
    WallTime Now() const override { return WallTime::Now(); }
  };
  static const Machine clock;
  return clock;
}

}  // namespace millrace
